// File access that follows no link, even one that is swapped in while we work.
import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { basename, dirname } from 'node:path'
import { ownUid, realPath } from '../system/paths.ts'
import { errorCode, GuestError } from '../shared/errors.ts'

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants

/**
 * Makes a guest folder the working directory, so that bare names are then relative to that very folder.
 * Node has no openat, so each step is checked against what it was before we entered.
 */
export function enter(folder: string, { create = false } = {}): void {
  process.chdir(realPath('/'))
  let walked = ''
  for (const name of folder.split('/').filter(Boolean)) {
    walked += `/${name}`
    if (create && !fs.lstatSync(name, { throwIfNoEntry: false })) makeFolder(name, walked)
    const before = fs.lstatSync(name)
    if (!before.isDirectory()) throw new GuestError('guest.unsafe-path', `${walked} is ${kindOf(before)}, not a folder`)
    process.chdir(name)
    if (!sameFile(before, fs.statSync('.')))
      throw new GuestError('guest.unsafe-path', `${walked} changed while sandkeeper was opening it`)
  }
}

function makeFolder(name: string, path: string): void {
  try {
    fs.mkdirSync(name, { recursive: true })
  } catch (error) {
    throw ['EACCES', 'EROFS'].includes(errorCode(error) ?? '')
      ? new GuestError('image.folder', `there is no folder ${path}, and uid ${ownUid()} cannot make it`)
      : error
  }
}

export const closedFolder = (path: string): GuestError =>
  new GuestError('image.folder', `the folder ${path} is closed to uid ${ownUid()}`)

/** Runs `use` on an open regular file. Gives undefined when the file or its folder is missing. */
export function withFile<T>(path: string, use: (fd: number, stats: fs.Stats) => T): T | undefined {
  let fd: number
  try {
    enter(dirname(path))
    fd = fs.openSync(basename(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined
    if (errorCode(error) === 'ELOOP') throw new GuestError('guest.unsafe-path', `${path} is a symbolic link`)
    throw error
  }
  try {
    const stats = fs.fstatSync(fd)
    if (!stats.isFile()) throw new GuestError('guest.unsafe-path', `${path} is ${kindOf(stats)}, not a file`)
    return use(fd, stats)
  } finally {
    fs.closeSync(fd)
  }
}

/** Reads a file that must be exactly as we wrote it. */
export function readStrictly(
  path: string,
  rule: { owners: number[]; mode: number; maxBytes: number },
): { bytes: Buffer; uid: number } | undefined {
  return withFile(path, (fd, stats) => {
    const refuse = (why: string): never => {
      throw new GuestError('guest.unsafe-path', `${path} ${why}`)
    }
    if (stats.nlink !== 1) refuse('has another hard link')
    if (!rule.owners.includes(stats.uid)) refuse(`is owned by uid ${stats.uid}`)
    if (modeOf(stats) !== rule.mode) refuse(`has mode ${modeOf(stats).toString(8)}, not ${rule.mode.toString(8)}`)
    if (stats.size < 1 || stats.size > rule.maxBytes) refuse(`holds ${stats.size} bytes`)
    const bytes = Buffer.alloc(stats.size)
    return { bytes: bytes.subarray(0, fs.readSync(fd, bytes)), uid: stats.uid }
  })
}

/** Writes by temporary file and rename, which replaces a link instead of following it. `ready` can cancel the rename. */
export function replaceFile(path: string, content: string | Buffer, mode: number, ready = () => true): boolean {
  enter(dirname(path), { create: true })
  const temporary = `.sandkeeper-${randomBytes(8).toString('hex')}`
  const fd = fs.openSync(temporary, 'wx', 0o600)
  try {
    fs.writeFileSync(fd, content)
    fs.fchmodSync(fd, mode)
    fs.fsyncSync(fd)
    if (!ready()) return false
    fs.renameSync(temporary, basename(path))
    return true
  } finally {
    fs.closeSync(fd)
    fs.rmSync(temporary, { force: true })
  }
}

/** For read-only checks. It follows links in the path, except the last component. */
export function statsOf(path: string): fs.Stats | undefined {
  try {
    return fs.lstatSync(realPath(path))
  } catch {
    return undefined
  }
}

export const modeOf = (stats: fs.Stats): number => stats.mode & 0o7777
export const sameFile = (a: fs.Stats, b: fs.Stats): boolean => a.ino === b.ino && a.dev === b.dev

function kindOf(stats: fs.Stats): string {
  if (stats.isSymbolicLink()) return 'a symbolic link'
  if (stats.isDirectory()) return 'a folder'
  return stats.isFile() ? 'a file' : 'a special file'
}
