// Copies a database that may be in use, and leaves the original as it is.
import * as fs from 'node:fs'
import { matcher } from '../shared/glob.ts'
import type { DatabaseLogins } from '../shared/manifest.ts'
import { copyLogins, deleteLogins } from './logins.ts'
import { errorMessage } from '../shared/errors.ts'
import { runSql, type SqlProgram, type SqlResult } from './sql.ts'

const MAGIC = 'SQLite format 3\0'
const LOGS = ['-wal', '-journal']
const READ = 'SELECT count(*) FROM sqlite_master'

/** Longer than a tick of the file system's clock, so that a write after it changes a file's time. */
const SETTLE_MS = 50
const TURN_MS = 1000

export interface DatabaseOptions {
  program?: SqlProgram
  logins?: DatabaseLogins
}

/** Only a sound copy can be used. It needs no log or journal beside it. */
export interface Copied {
  outcome: 'sound' | 'damaged' | 'locked' | 'unavailable'
  why?: string
}

export function isDatabase(fd: number): boolean {
  const head = Buffer.alloc(MAGIC.length)
  return fs.readSync(fd, head, { position: 0 }) === head.length && head.toString('latin1') === MAGIC
}

export const loginsOf = (path: string, all: DatabaseLogins[] = []): DatabaseLogins | undefined =>
  all.find(({ files }) => matcher(files)(path))

/** Gives the committed rows, less the logins. A database at rest that holds no logins is copied byte for byte. */
export function copyDatabase(from: string, to: string, options: DatabaseOptions & { waitMs: number }): Copied {
  const { program, logins, waitMs } = options
  try {
    const taken = take(from, to, program, Date.now() + waitMs)
    if ('fault' in taken) return failure(taken)
    const checked = runSql({ file: to, statements: ['PRAGMA integrity_check'] }, program)
    // Any other fault is the check's own: it needs the collations and functions that the agent's indexes use.
    if ('fault' in checked ? checked.fault === 'damaged' : checked.rows[0]?.[0] !== 'ok') {
      return { outcome: 'damaged', why: "it fails SQLite's integrity check" }
    }
    const cleaned = logins && deleteLogins(to, logins, program)
    return cleaned && 'fault' in cleaned ? failure(cleaned) : { outcome: 'sound' }
  } catch (error) {
    return { outcome: 'unavailable', why: errorMessage(error) }
  }
}

/** Puts the logins of the live database into a restored one. Says why where it cannot, and then changes nothing. */
export function keepLogins(live: string, staged: string, { program, logins }: DatabaseOptions): string | undefined {
  if (!logins || !fs.existsSync(live)) return undefined
  const copy = `${staged}.sandkeeper-logins`
  try {
    const taken = take(live, copy, program, Date.now() + 10_000)
    const kept = 'fault' in taken ? taken : copyLogins(copy, staged, logins, program)
    return 'fault' in kept ? kept.why : undefined
  } finally {
    discard(copy)
  }
}

function failure({ fault, why }: Extract<SqlResult, { fault: string }>): Copied {
  return { outcome: fault === 'damaged' ? fault : why.includes('locked') ? 'locked' : 'unavailable', why }
}

/** Files at rest are copied whoever holds a lock. While they change, only SQLite's own backup is consistent. */
function take(from: string, to: string, program: SqlProgram | undefined, deadline: number): SqlResult {
  for (;;) {
    if (copyAtRest(from, to)) {
      // The first read replays the log, or rolls back the journal of a transaction that is not committed.
      const hasLog = LOGS.some((log) => fs.existsSync(to + log))
      return hasLog ? runSql({ file: to, statements: [READ] }, program) : { rows: [] }
    }
    discard(to)
    const waitMs = Math.max(0, Math.min(TURN_MS, deadline - Date.now()))
    const result = runSql({ file: from, readOnly: true, waitMs, statements: ['BEGIN', READ], backupTo: to }, program)
    if (!('fault' in result) || result.fault !== 'other' || Date.now() >= deadline) return result
  }
}

/** Copies the database with its logs. False where any of them changed meanwhile. */
function copyAtRest(from: string, to: string): boolean {
  const parts = ['', ...LOGS]
  const look = (): (fs.Stats | undefined)[] => parts.map((part) => fs.lstatSync(from + part, { throwIfNoEntry: false }))
  const stamp = (all: (fs.Stats | undefined)[]): string => all.map((each) => `${each?.ctimeMs} ${each?.size}`).join()
  const before = look()
  if (before.some((each) => each && Date.now() - each.ctimeMs < SETTLE_MS)) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, SETTLE_MS)
    if (stamp(look()) !== stamp(before)) return false
  }
  discard(to)
  try {
    for (const part of parts.filter((_, index) => before[index]?.isFile() && before[index].size > 0)) {
      fs.copyFileSync(from + part, to + part)
      fs.chmodSync(to + part, 0o600)
    }
  } catch (error) {
    if (stamp(look()) === stamp(before)) throw error
  }
  return stamp(look()) === stamp(before)
}

function discard(file: string): void {
  for (const part of ['', '-shm', ...LOGS]) fs.rmSync(file + part, { force: true })
}
