// Moves unpacked files into live folders. What it is not told to remove stays where it is, it follows no link, and it can
// be run again after a kill at any moment.
import { createHash } from 'node:crypto'
import * as fs from 'node:fs'
import { dirname } from 'node:path'
import { SIDECARS } from '../archive/databases.ts'
import { among, encodeName, isWithin, printable } from '../archive/names.ts'
import { nameOf } from '../archive/parts.ts'
import { SET_ASIDE, STAGING } from '../shared/layout.ts'
import { childrenOf, ignoring, look, onDisk, removeTree } from './any-name.ts'
import { modeOf } from './no-follow.ts'
import type { EntryHeader, RestoreRequest } from '../shared/protocol.ts'
import { errorCode, GuestError, reasonOf } from '../shared/errors.ts'
import { isDatabase } from '../archive/sqlite.ts'

/** What is wrong with one path. Any other failure, such as a full disk, is the restore's. */
const FAULTS_OF_A_PATH = ['EACCES', 'EPERM', 'ENAMETOOLONG', 'EBUSY', 'EROFS', 'EILSEQ', 'EINVAL']

export interface Item extends Omit<EntryHeader, 'size'> {
  /** Where a file lies until it has been placed, and where a link is made. */
  staged: string
  /** Whatever is in its place stays. */
  keep?: true
}

export interface Merge extends Pick<RestoreRequest, 'parts' | 'exact' | 'unsaved' | 'mark' | 'remove'> {
  /** A folder comes before its content. */
  items: Item[]
  notes: string[]
  /** No item and nothing to remove lies in them. */
  mounts?: string[]
}

/** Returns notes for the user. */
export function merge({ parts, exact, items, unsaved, mark, remove, mounts = [], ...plan }: Merge): string[] {
  const notes = [...plan.notes]
  const isUnsaved = among(unsaved)
  const incoming = new Set(items.map(({ path }) => path))
  const roots = Object.values(parts)
  const folders = new OpenFolders(roots)

  const attempt = (verb: string, path: string, work: () => void): void => {
    try {
      work()
    } catch (error) {
      const what = printable(`could not ${verb} ${nameOf(parts, path)}: ${reasonOf(error)}`)
      if (exact || !FAULTS_OF_A_PATH.includes(errorCode(error) ?? '')) throw new GuestError('restore.failed', what)
      notes.push(what)
    }
  }
  /** A log that stayed would be replayed into the database that takes this one's place. */
  const sidecarsOf = (path: string, staged?: string): string[] => {
    const found = SIDECARS.filter((sidecar) => !incoming.has(path + sidecar) && isFile(path + sidecar))
    return found.length > 0 && (holdsDatabase(path) || (staged && holdsDatabase(staged))) ? found : []
  }

  const drop = ({ path, type }: Merge['remove'][number]): void => {
    const live = folders.open(dirname(path)) ? look(path) : undefined
    if (!live || live.isDirectory() !== (type === 'directory')) return
    if (live.isDirectory()) return folders.removeIfEmpty(path)
    for (const sidecar of [...sidecarsOf(path), '']) fs.unlinkSync(onDisk(path + sidecar))
  }

  const place = ({ path, type, mode, mtimeMs, target = '', staged, keep }: Item): void => {
    if (type === 'file' && !look(staged)) return
    if (!folders.open(dirname(path))) return
    const live = look(path)
    if (live && keep) return
    if (type === 'directory' && live?.isDirectory()) return folders.settleAs(path, mode, mtimeMs)

    const sidecars = type === 'file' ? sidecarsOf(path, staged) : []
    const aside = `${path}${SET_ASIDE}${mark}`
    // Where that name is taken, an earlier attempt has set the live one aside, and this is what it restored.
    const wouldBeLost = (): boolean =>
      isUnsaved(path) && !look(aside) && !(type === 'file' && sidecars.length === 0 && haveSameBytes(path, staged))
    if (live && (type === 'directory' || live.isDirectory() || wouldBeLost())) {
      for (const sidecar of [...sidecars, '']) fs.renameSync(onDisk(path + sidecar), onDisk(aside + sidecar))
      folders.forget(path)
      notes.push(
        printable(`no snapshot holds all of the live ${nameOf(parts, path)}; it is now ${nameOf(parts, aside)}`),
      )
    } else for (const sidecar of sidecars) fs.unlinkSync(onDisk(path + sidecar))

    if (type === 'directory') {
      fs.mkdirSync(onDisk(path), { mode: 0o700 })
      return folders.settleAs(path, mode, mtimeMs)
    }
    if (type === 'symlink') {
      fs.rmSync(onDisk(staged), { force: true })
      fs.symlinkSync(encodeName(target), onDisk(staged))
    }
    move(staged, path, { type, mode, mtimeMs })
  }

  const clear = (path: string): void => {
    if (!mounts.some((mount) => isWithin(path, mount))) removeTree(path)
    else if (!mounts.includes(path)) childrenOf(path).forEach(clear)
  }

  if (exact) {
    for (const { path } of items) if (roots.includes(dirname(path))) attempt('clear', path, () => clear(path))
  }
  for (const each of remove.toReversed()) attempt('remove', each.path, () => drop(each))
  for (const item of items) attempt('restore', item.path, () => place(item))
  folders.settle()
  return notes
}

function move(staged: string, path: string, { type, mode, mtimeMs }: Pick<Item, 'type' | 'mode' | 'mtimeMs'>): void {
  const rename = (from: string): void => {
    if (type === 'file') fs.chmodSync(onDisk(from), mode)
    fs.lutimesSync(onDisk(from), mtimeMs / 1000, mtimeMs / 1000)
    fs.renameSync(onDisk(from), onDisk(path))
  }
  try {
    rename(staged)
  } catch (error) {
    // No rename reaches into a volume that is mounted in the folder.
    if (errorCode(error) !== 'EXDEV') throw error
    const near = `${dirname(path)}/${STAGING}`
    fs.rmSync(onDisk(near), { force: true })
    if (type === 'file') {
      fs.chmodSync(onDisk(staged), 0o600)
      fs.copyFileSync(onDisk(staged), onDisk(near))
    } else fs.symlinkSync(fs.readlinkSync(onDisk(staged), 'buffer'), onDisk(near))
    rename(near)
    fs.unlinkSync(onDisk(staged))
  }
}

function isFile(path: string): boolean {
  let found = false
  ignoring(['ENAMETOOLONG'], () => (found = look(path)?.isFile() === true))
  return found
}

/** False too where one of them is no file, or cannot be read. */
function haveSameBytes(live: string, staged: string): boolean {
  if (!isFile(live) || look(live)?.size !== look(staged)?.size) return false
  let same = false
  ignoring(['EACCES'], () => (same = digestOfFile(live) === digestOfFile(staged)))
  return same
}

function digestOfFile(path: string): string {
  const [fd, hash, chunk] = [fs.openSync(onDisk(path), 'r'), createHash('sha256'), Buffer.allocUnsafe(1 << 20)]
  try {
    for (let read; (read = fs.readSync(fd, chunk)) > 0;) hash.update(chunk.subarray(0, read))
    return hash.digest('hex')
  } finally {
    fs.closeSync(fd)
  }
}

export function holdsDatabase(path: string): boolean {
  let found = false
  ignoring(['EACCES'], () => {
    if (!isFile(path)) return
    const fd = fs.openSync(onDisk(path), 'r')
    found = isDatabase(fd)
    fs.closeSync(fd)
  })
  return found
}

/** The folders that are worked in. Each is writable until the end, when it gets its saved mode or the one that it had. */
class OpenFolders {
  readonly #open: Set<string>
  readonly #final = new Map<string, { mode: number; mtimeMs?: number }>()

  constructor(roots: string[]) {
    this.#open = new Set(roots)
  }

  /** False unless it is a folder, with only folders above it. */
  open(folder: string): boolean {
    if (this.#open.has(folder)) return true
    const stats = folder !== '/' && this.open(dirname(folder)) ? look(folder) : undefined
    if (!stats?.isDirectory()) return false
    if ((stats.mode & 0o700) !== 0o700) {
      ignoring(['EPERM'], () => fs.chmodSync(onDisk(folder), modeOf(stats) | 0o700))
      if (!this.#final.has(folder)) this.#final.set(folder, { mode: modeOf(stats) })
    }
    this.#open.add(folder)
    return true
  }

  settleAs(folder: string, mode: number, mtimeMs: number): void {
    this.#final.set(folder, { mode, mtimeMs })
  }

  removeIfEmpty(folder: string): void {
    ignoring(['ENOTEMPTY', 'EEXIST', 'EBUSY'], () => {
      fs.rmdirSync(onDisk(folder))
      this.#open.delete(folder)
      this.#final.delete(folder)
    })
  }

  /** For a path that has been renamed. */
  forget(path: string): void {
    const isGone = among([path])
    for (const known of [this.#open, this.#final]) for (const each of known.keys()) if (isGone(each)) known.delete(each)
  }

  /** The deepest first, since a folder may close. One that is another user's keeps its mode. */
  settle(): void {
    for (const [folder, { mode, mtimeMs }] of [...this.#final].sort(([a], [b]) => b.length - a.length)) {
      ignoring(FAULTS_OF_A_PATH, () => {
        fs.chmodSync(onDisk(folder), mode)
        if (mtimeMs !== undefined) fs.utimesSync(onDisk(folder), mtimeMs / 1000, mtimeMs / 1000)
      })
    }
  }
}
