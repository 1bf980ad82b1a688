// Decides in what form each SQLite file of one archive is saved.
import { statSync } from 'node:fs'
import type { DatabaseRules, Remark } from '../shared/protocol.ts'
import { type Copied, copyDatabase, loginsOf } from './sqlite.ts'
import type { DatabaseLogins } from '../shared/manifest.ts'
import { isText, isWithin } from './names.ts'

/** How long locks are waited for: those of one database, and those of all together. */
const WAIT_MS = { least: 100, each: 8000, all: 16_000 }

/** What SQLite keeps beside a database. */
export const SIDECARS = ['-wal', '-journal', '-shm']

export const databaseOf = (path: string): string => path.replace(/-(wal|journal|shm)$/, '')

/** A copy beside the home has the same logins. */
export const loginsAt = ({ home, logins }: DatabaseRules, path: string): DatabaseLogins | undefined =>
  loginsOf(path.slice(isWithin(home, path) ? home.length + 1 : 1), logins)

export class Databases {
  readonly #rules: DatabaseRules
  readonly #outcomes = new Map<string, Remark['is']>()
  #waitMs = WAIT_MS.all

  constructor(rules: DatabaseRules) {
    this.#rules = rules
  }

  /** Such a file still holds its logins when its header has been destroyed. */
  isNamedAsOne(path: string): boolean {
    return /\.(db|sqlite3?)$/.test(path) && loginsAt(this.#rules, path) !== undefined
  }

  /** `from` has the content of the guest's `path`. Only where the remark says `sound` is there a copy at `to`. */
  copy(path: string, from: string, to: string): Remark {
    const logins = loginsAt(this.#rules, path)
    const { outcome, why = '' } = this.#copy(from, to, logins)
    const remark = (is: Remark['is'], more = ''): Remark => {
      this.#outcomes.set(path, is)
      return { path, is, why: why.slice(0, 200) + more }
    }
    if (outcome === 'sound') return remark('sound')
    if (logins && !this.#rules.lastCopy) return remark('withheld', ', so its logins cannot be taken out')
    return remark(outcome === 'damaged' ? 'damaged' : 'unchecked', logins ? '; it may hold logins' : '')
  }

  /** Only a database that is saved as it is needs its log or journal, and none needs its shared memory. */
  isSpareSidecar(path: string): boolean {
    const outcome = databaseOf(path) === path ? undefined : this.#outcomes.get(databaseOf(path))
    return outcome === 'sound' || outcome === 'withheld' || (outcome !== undefined && path.endsWith('-shm'))
  }

  #copy(from: string, to: string, logins?: DatabaseLogins): Copied {
    if (!isText(from)) return { outcome: 'unavailable', why: 'SQLite cannot be given a name that is not UTF-8' }
    const waitMs = Math.max(WAIT_MS.least, Math.min(WAIT_MS.each, this.#waitMs))
    const start = Date.now()
    const copied = copyDatabase(from, to, { program: this.#rules.program, logins, waitMs })
    const tookMs = Date.now() - start
    if (copied.outcome !== 'sound' || tookMs > 1000) this.#waitMs -= Math.min(tookMs, waitMs)
    const isGone = copied.outcome === 'sound' && !statSync(to, { throwIfNoEntry: false })?.size
    return isGone ? { outcome: 'unavailable', why: 'it was deleted or emptied while it was read' } : copied
  }
}
