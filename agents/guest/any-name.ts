// Files by guest path, whatever bytes their names have.
import * as fs from 'node:fs'
import { decodeName, encodeName } from '../archive/names.ts'
import { realPath } from '../system/paths.ts'
import { errorCode } from '../shared/errors.ts'

export const onDisk = (path: string): Buffer => encodeName(realPath(path))

export const look = (path: string): fs.Stats | undefined => fs.lstatSync(onDisk(path), { throwIfNoEntry: false })

/** In the order of names, which puts a database before its log. */
export const childrenOf = (folder: string): string[] =>
  fs
    .readdirSync(onDisk(folder), 'buffer')
    .map((name) => `${folder}/${decodeName(name)}`)
    .sort()

/** Also empties folders that their owner may not write. A mount point stays, empty. */
export function removeTree(path: string): void {
  const stats = look(path)
  if (!stats?.isDirectory()) return stats && fs.unlinkSync(onDisk(path))
  ignoring(['EPERM'], () => fs.chmodSync(onDisk(path), stats.mode | 0o700))
  childrenOf(path).forEach(removeTree)
  ignoring(['EBUSY', 'ENOTEMPTY'], () => fs.rmdirSync(onDisk(path)))
}

export function ignoring(codes: string[], work: () => void): void {
  try {
    work()
  } catch (error) {
    if (!codes.includes(errorCode(error) ?? '')) throw error
  }
}
