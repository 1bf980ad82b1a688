// The files in the agent's home that a spec owns, whole or in part.
import { isUtf8 } from 'node:buffer'
import { createHash } from 'node:crypto'
import * as fs from 'node:fs'
import { basename, dirname } from 'node:path'
import { lockSandbox } from './lock.ts'
import { enter, modeOf, replaceFile, withFile } from './no-follow.ts'
import type { InspectReply, Reply, Requests } from '../shared/protocol.ts'
import { errorCode, errorMessage, GuestError } from '../shared/errors.ts'

const MAX_TEXT_BYTES = 400 << 10

/** Where the agent's own version of a file waits while a spec owns its path. */
const displacedPath = (home: string, path: string): string => `${home}/.sandkeeper/displaced/${path}`

export function readText({ home, file }: Requests['file.read']): Reply<'file.read'> {
  try {
    const text = withFile(`${home}/${file}`, (fd, { size }) => {
      if (size > MAX_TEXT_BYTES) throw new GuestError('guest.too-large', `${file} is larger than 400 KiB`)
      return fs.readFileSync(fd, 'utf8')
    })
    return text === undefined ? { is: 'missing' } : { is: 'file', text }
  } catch (error) {
    return { is: 'refused', why: errorMessage(error) }
  }
}

export function swapFile({ home, file, expected, content }: Requests['file.swap']): Reply<'file.swap'> {
  lockSandbox()
  const path = `${home}/${file}`
  const mode = withFile(path, (_, stats) => modeOf(stats)) ?? 0o600
  if (typeof expected === 'string' && withFile(path, (fd) => isUtf8(fs.readFileSync(fd))) === false) {
    throw new GuestError('config.unreadable', `${file} is not UTF-8, so an edit would damage it; save it as UTF-8`)
  }
  const unchanged = (): boolean =>
    expected === undefined || (withFile(path, (fd) => fs.readFileSync(fd, 'utf8')) ?? null) === expected
  return { swapped: replaceFile(path, content, mode, unchanged) }
}

/** A link in a file's own place counts as missing, since the rename replaces it. One on the way there is refused. */
export function describeFile(path: string): InspectReply['files'][string] {
  try {
    if (entryAt(path)?.isSymbolicLink()) return { is: 'missing' }
    const found = withFile(path, (fd, { mode }) => ({ sha256: hash(fd), executable: (mode & 0o100) !== 0 }))
    return found ? { is: 'file', ...found } : { is: 'missing' }
  } catch (error) {
    return { is: 'refused', why: errorMessage(error) }
  }
}

export function syncFiles({ home, write, release }: Requests['files.sync']): object {
  lockSandbox()
  for (const path of release) releaseFile(home, path)
  for (const { path, base64, executable, takeOver } of write) {
    const content = Buffer.from(base64, 'base64')
    if (takeOver && !entryAt(displacedPath(home, path))) copy(`${home}/${path}`, displacedPath(home, path))
    replaceFile(`${home}/${path}`, content, executable ? 0o755 : 0o644)
  }
  return {}
}

/** Puts back what the path held before a spec took it, or else removes our file and the folders that it leaves empty. */
function releaseFile(home: string, path: string): void {
  if (copy(displacedPath(home, path), `${home}/${path}`)) return remove(displacedPath(home, path))
  remove(`${home}/${path}`)
  for (let folder = dirname(path); folder !== '.' && entryAt(`${home}/${folder}`); folder = dirname(folder)) {
    if (fs.readdirSync(basename(folder)).length > 0) return
    fs.rmdirSync(basename(folder))
  }
}

function copy(from: string, to: string): boolean {
  if (!entryAt(from)?.isFile()) return false
  return withFile(from, (fd, stats) => replaceFile(to, fs.readFileSync(fd), modeOf(stats))) ?? false
}

function remove(path: string): void {
  if (entryAt(path)?.isDirectory() === false) fs.unlinkSync(basename(path))
}

/** Also enters the path's folder. */
function entryAt(path: string): fs.Stats | undefined {
  try {
    enter(dirname(path))
    return fs.lstatSync(basename(path))
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined
    throw error
  }
}

function hash(fd: number): string {
  const sum = createHash('sha256')
  const buffer = Buffer.alloc(1 << 16)
  for (let read; (read = fs.readSync(fd, buffer)) > 0;) sum.update(buffer.subarray(0, read))
  return sum.digest('hex')
}
