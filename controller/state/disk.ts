import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { ResultAsync } from 'neverthrow'
import { errorCode } from '../../agents/shared/errors.ts'
import { tryAsync, type AsyncResult } from '../util/result.ts'
import { acquire, type Release } from './lock.ts'

/** The state folder. Paths are relative to it, everything is private to the user, and reading creates nothing. */
export interface Disk {
  root: string
  read(path: string): AsyncResult<string | undefined>
  list(folder: string): AsyncResult<string[]>
  /** Atomic and durable. */
  write(path: string, content: string): AsyncResult<void>
  /** Adds a line. A file past `maxBytes` first becomes PATH.1. */
  append(path: string, line: string, maxBytes: number): AsyncResult<void>
  remove(path: string): AsyncResult<void>
  lock(name: string, waitMs: number): AsyncResult<Release>
}

export function realDisk(root: string): Disk {
  const at = <T>(verb: string, path: string, work: (file: string) => T): AsyncResult<T> =>
    tryAsync('state.io', `could not ${verb} ${join(root, path)}`, () => work(join(root, path)))
  return {
    root,
    read: (path) => at('read', path, readIfPresent),
    list: (folder) => at('list', folder, (path) => unlessMissing(() => fs.readdirSync(path)) ?? []),
    write: (path, content) => at('write', path, (file) => writeAtomically(file, content)),
    append: (path, line, maxBytes) =>
      at('write', path, (file) => {
        if ((fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0) > maxBytes) fs.renameSync(file, `${file}.1`)
        fs.appendFileSync(file, `${line}\n`, { mode: 0o600 })
      }),
    remove: (path) => at('remove', path, (file) => fs.rmSync(file, { recursive: true, force: true })),
    lock: (name, waitMs) => acquire(join(root, 'locks', `${name}.lock`), waitMs),
  }
}

/** Long enough to wait for another run's image build. */
const LOCK_WAIT_MS = 30 * 60_000

export function withLock<T>(disk: Disk, name: string, work: () => AsyncResult<T>): AsyncResult<T> {
  return disk.lock(name, LOCK_WAIT_MS).andThen((release) => new ResultAsync((async () => work())().finally(release)))
}

export function unlessMissing<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined
    throw error
  }
}

export const readIfPresent = (file: string): string | undefined => unlessMissing(() => fs.readFileSync(file, 'utf8'))

export function writeAtomically(file: string, content: string): void {
  fs.mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
  const temporary = join(dirname(file), `.${randomBytes(6).toString('hex')}.tmp`)
  try {
    fs.writeFileSync(temporary, content, { mode: 0o600, flag: 'wx', flush: true })
    fs.renameSync(temporary, file)
  } finally {
    fs.rmSync(temporary, { force: true })
  }
  syncFolder(dirname(file))
}

/** Makes a rename in the folder survive a power cut. */
export function syncFolder(folder: string): void {
  const fd = fs.openSync(folder, 'r')
  try {
    fs.fsyncSync(fd)
  } finally {
    fs.closeSync(fd)
  }
}
