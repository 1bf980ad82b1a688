// Where `cp` puts files, in a sandbox and on the host alike.
import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { errorCode, reasonOf } from '../shared/errors.ts'
import type { CopyDestination } from '../shared/protocol.ts'
import { type Entries, type Entry, guarded } from './entry.ts'
import { encodeName, isWithin, printable } from './names.ts'

/** The path of a copy's first entry, which is the file or folder itself. The others lie below it. */
export const TOP = 'copy'

/** The path that the source takes, by the rules of `cp -r`. Throws where it can take none. */
export function targetOf({ path, name }: CopyDestination, isFolder: boolean): string {
  const bare = path.replace(/(.)\/+$/, '$1')
  // Such a name may lead to a file that a shell has opened to append to.
  if (/^\/(dev\/(std(in|out|err)$|fd\/)|proc\/[^/]+\/fd\/)/.test(bare))
    throw new Error('the destination is a stream; to print a file, use: sandkeeper exec NAME -- cat FILE')
  const found = fs.existsSync(bare) ? fs.statSync(bare) : undefined
  if (found?.isDirectory()) return join(fs.realpathSync(bare), name)
  if (found && (isFolder || bare !== path)) throw new Error('the destination is not a folder')
  if (found && !found.isFile()) throw new Error('the destination is neither a file nor a folder')
  if (found) return fs.realpathSync(bare)
  const folder = bare !== path && !isFolder ? bare : dirname(bare)
  if (!fs.existsSync(`${folder}/`)) throw new Error("the destination's folder does not exist")
  return join(fs.realpathSync(folder), bare.slice(folder.length))
}

/**
 * Writes untrusted entries, and gives the path of the first. Below that path it follows no link. A file takes its place
 * only once it is whole, belongs to this user, and has no setuid, setgid or sticky bit.
 */
export async function unpackCopy(entries: Entries, destination: CopyDestination): Promise<string> {
  const folders: { path: string; mtimeMs: number }[] = []
  let target: string | undefined
  for await (const entry of guarded(entries)) {
    if (!isWithin(TOP, entry.path)) throw new Error('the copy holds more than was asked for')
    target ??= targetOf(destination, entry.type === 'directory')
    const path = target + entry.path.slice(TOP.length)
    try {
      if (entry.type !== 'directory') await replace(path, entry)
      else if (makeFolder(path, entry.mode)) folders.push({ path, mtimeMs: entry.mtimeMs })
    } catch (error) {
      const why = errorCode(error) === 'EISDIR' ? 'a folder is in its place' : reasonOf(error)
      throw new Error(printable(`cannot write ${path}: ${why}`), { cause: error })
    }
  }
  if (!target) throw new Error('nothing was sent')
  for (const { path, mtimeMs } of folders) setTime(encodeName(path), mtimeMs)
  return target
}

/** Whether it is new. One that exists keeps its mode. */
function makeFolder(path: string, mode: number): boolean {
  const live = fs.lstatSync(encodeName(path), { throwIfNoEntry: false })
  if (live && !live.isDirectory()) throw new Error(`a ${live.isSymbolicLink() ? 'link' : 'file'} is in its place`)
  if (!live) fs.mkdirSync(encodeName(path), { mode: (mode & 0o777) | 0o700 })
  return !live
}

async function replace(path: string, { type, mode, mtimeMs, target = '', body }: Entry): Promise<void> {
  const draft = encodeName(`${dirname(path)}/.sandkeeper-${randomBytes(8).toString('hex')}`)
  try {
    if (type === 'symlink') fs.symlinkSync(encodeName(target), draft)
    else await writeFile(draft, body, { flag: 'wx', mode: mode & 0o777 })
    setTime(draft, mtimeMs)
    fs.renameSync(draft, encodeName(path))
  } catch (error) {
    fs.rmSync(draft, { force: true })
    throw error
  }
}

const setTime = (path: Buffer, mtimeMs: number): void => fs.lutimesSync(path, new Date(), Math.max(0, mtimeMs) / 1000)
