// Streams folders to stdout. Each entry is a line, the frame and then an EntryHeader, followed by the file's bytes.
// A Remark is such a line too. Whatever goes wrong with one file is a remark, and the capture goes on.
import { createCipheriv } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { Databases } from '../archive/databases.ts'
import { MOUNTED } from '../archive/mounts.ts'
import { decodeName } from '../archive/names.ts'
import { inScope } from '../archive/parts.ts'
import { childrenOf, ignoring, look, onDisk } from './any-name.ts'
import { mountsOf } from './mounts.ts'
import { enter, modeOf } from './no-follow.ts'
import { bufferedOutput, type Output } from './output.ts'
import { realPath } from '../system/paths.ts'
import type { CaptureRequest, EntryHeader, Remark, Reply } from '../shared/protocol.ts'
import { errorCode, reasonOf } from '../shared/errors.ts'
import { isDatabase } from '../archive/sqlite.ts'

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK, R_OK, X_OK } = fs.constants
const CHUNK_BYTES = 1 << 20

/** Up to this size a file is read before it is announced, and again if it changed meanwhile. */
const SMALL_BYTES = 16 << 20
const READS = 5

/** Sends what the folders hold, for an archive. */
export async function capture(request: CaptureRequest, frame: string): Promise<Reply<'capture'>> {
  const { walk, finish } = sender(frame, {
    isExcluded: inScope(request.exclude),
    mounts: mountsOf(request.exclude.home),
    databases: new Databases(request.databases),
    maxHoleBytes: request.maxHoleBytes,
  })
  for (const folder of request.folders.filter(look)) {
    enter(folder)
    await walk(folder)
  }
  return finish()
}

/** Sends a file or a folder, and all below it, byte for byte. */
export async function sendTree(path: string, frame: string): Promise<Reply<'capture'>> {
  const { visit, finish } = sender(frame, {})
  const stats = fs.lstatSync(onDisk(path))
  if (!stats.isFile() && !stats.isDirectory()) throw new Error('it is neither a file nor a folder')
  await visit(path, stats)
  return finish()
}

interface Rules {
  isExcluded?: (path: string) => boolean
  mounts?: string[]
  /** Without it, a database is a file like any other. */
  databases?: Databases
  maxHoleBytes?: number
}

interface Sender {
  /** Sends what a folder holds. */
  walk: (folder: string) => Promise<void>
  /** Sends a path, and what it holds. */
  visit: (path: string, stats: fs.Stats) => Promise<void>
  finish: () => Promise<Reply<'capture'>>
}

function sender(frame: string, { isExcluded, mounts = [], databases, maxHoleBytes = Infinity }: Rules): Sender {
  let entries = 0
  // Every file is read into this, since a buffer for each keeps the garbage collector busy. Unused pages cost nothing.
  const buffer = Buffer.allocUnsafe(SMALL_BYTES)
  const { write, flush } = bufferedOutput()

  const say = (line: EntryHeader | Remark): Promise<void> => {
    entries++
    return write(Buffer.from(`\n${frame}${JSON.stringify(line)}\n`))
  }
  const announce = (
    path: string,
    type: EntryHeader['type'],
    stats: fs.Stats,
    size = 0,
    target?: string,
  ): Promise<void> => say({ path, type, mode: modeOf(stats), mtimeMs: stats.mtimeMs, size, target })

  const send = async (path: string, stats: fs.Stats, fd: number): Promise<void> => {
    const before = fs.fstatSync(fd)
    let outcome: Outcome
    if (before.size > SMALL_BYTES) {
      await announce(path, 'file', stats, before.size)
      outcome = await sendLarge(fd, before, buffer, write)
    } else {
      const { bytes, ...rest } = readSmall(fd, buffer)
      await announce(path, 'file', stats, bytes.length)
      await write(bytes)
      outcome = rest
    }
    if (outcome.missed) await say({ path, is: 'missed', why: outcome.missed })
    else if (outcome.changed) await say({ path, is: 'changed', why: 'it kept changing while it was read' })
  }

  const sendFile = async (path: string, stats: fs.Stats, fd: number): Promise<void> => {
    if (!databases || (!isDatabase(fd) && !(stats.size > 0 && databases.isNamedAsOne(path))))
      return send(path, stats, fd)
    await withScratch(async (scratch) => {
      const remark = databases.copy(path, realPath(path), join(scratch, 'copy'))
      await say(remark)
      if (remark.is === 'sound') await withOpen(join(scratch, 'copy'), (copy) => send(path, stats, copy))
      else if (remark.is !== 'withheld') await send(path, stats, fd)
    })
  }

  const walk = async (folder: string): Promise<void> => {
    for (const path of childrenOf(folder).filter((each) => !isExcluded?.(each))) {
      if (mounts.includes(path)) {
        await say({ path, is: 'special', why: MOUNTED })
        continue
      }
      try {
        const stats = look(path)
        if (stats) await visit(path, stats)
      } catch (error) {
        // The agent may delete a file while we work.
        if (errorCode(error) !== 'ENOENT') await say({ path, is: 'missed', why: reasonOf(error) })
      }
    }
  }

  const visit = async (path: string, stats: fs.Stats): Promise<void> => {
    if (stats.isSymbolicLink()) {
      await announce(path, 'symlink', stats, 0, decodeName(fs.readlinkSync(onDisk(path), 'buffer')))
    } else if (stats.isDirectory()) {
      await announce(path, 'directory', stats)
      await withAccess(path, stats, () => walk(path))
    } else if (!stats.isFile()) {
      await say({ path, is: 'special', why: 'not a file, a folder or a link' })
    } else if (stats.size - stats.blocks * 512 > maxHoleBytes) {
      await say({ path, is: 'missed', why: `a sparse file of ${Math.round(stats.size / 2 ** 30)} GiB` })
    } else if (!databases?.isSpareSidecar(path)) {
      await withAccess(path, stats, () => withOpen(onDisk(path), (fd) => sendFile(path, stats, fd)))
    }
  }

  return { walk, visit, finish: () => flush().then(() => ({ entries })) }
}

interface Outcome {
  changed?: boolean
  /** Why the bytes that were sent are not the file's. */
  missed?: string
}

function readSmall(fd: number, buffer: Buffer): { bytes: Buffer } & Outcome {
  for (let reads = 1; ; reads++) {
    const before = fs.fstatSync(fd)
    const bytes = read(fd, before.size, buffer)
    // What has only grown, such as a log, still starts with what was read.
    const isWhole = bytes.length === before.size && (isUnchanged(fd, before) || bytes.equals(read(fd, before.size)))
    if (isWhole || reads === READS) return { bytes, changed: !isWhole }
  }
}

/** Sends exactly the size that was announced, whatever happens to the file. */
async function sendLarge(fd: number, before: fs.Stats, buffer: Buffer, write: Output['write']): Promise<Outcome> {
  let missed: string | undefined
  const sumOf = async (use?: (chunk: Buffer) => Promise<void>): Promise<string> => {
    // GMAC serves as a checksum here. It is four times as fast as SHA-1, and Node before 20.15 has no CRC-32.
    const sum = createCipheriv('aes-128-gcm', Buffer.alloc(16), Buffer.alloc(12))
    for (let at = 0; at < before.size; at += CHUNK_BYTES) {
      const chunk = buffer.subarray(0, Math.min(before.size - at, CHUNK_BYTES))
      let length = 0
      try {
        length = fs.readSync(fd, chunk, { position: at })
        if (length < chunk.length && use) missed ??= 'it shrank while it was read'
      } catch (error) {
        missed ??= reasonOf(error)
      }
      sum.setAAD(chunk.fill(0, length))
      await use?.(chunk)
    }
    sum.final()
    return sum.getAuthTag().toString('hex')
  }
  const sent = await sumOf(write)
  const changed = !missed && !isUnchanged(fd, before) && (await sumOf()) !== sent
  return { changed, missed }
}

function isUnchanged(fd: number, before: fs.Stats): boolean {
  const { size, ctimeMs } = fs.fstatSync(fd)
  return size === before.size && ctimeMs === before.ctimeMs
}

/** Makes a file that its owner cannot read, as with mode 000, readable while it is read. */
async function withAccess(path: string, stats: fs.Stats, use: () => Promise<void>): Promise<void> {
  const needs = (stats.isDirectory() ? R_OK | X_OK : R_OK) << 6
  if ((stats.mode & needs) === needs || stats.uid !== process.getuid?.()) return use()
  fs.chmodSync(onDisk(path), modeOf(stats) | needs)
  try {
    await use()
  } finally {
    ignoring(['ENOENT'], () => fs.chmodSync(onDisk(path), modeOf(stats)))
  }
}

/** Where the folder cannot be made, the copy into it fails, and the database is saved as it is. */
async function withScratch(use: (folder: string) => Promise<void>): Promise<void> {
  const folder = realPath(`/tmp/sandkeeper-${process.pid}-${Date.now()}`)
  ignoring(['ENOSPC', 'EDQUOT', 'EACCES', 'EROFS'], () => fs.mkdirSync(folder, { recursive: true, mode: 0o700 }))
  try {
    await use(folder)
  } finally {
    fs.rmSync(folder, { recursive: true, force: true })
  }
}

async function withOpen(file: fs.PathLike, use: (fd: number) => Promise<void>): Promise<void> {
  const fd = fs.openSync(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
  try {
    await use(fd)
  } finally {
    fs.closeSync(fd)
  }
}

/** The file's first bytes, in `spare` if they fit. */
function read(fd: number, length: number, spare?: Buffer): Buffer {
  const buffer = spare && length <= spare.length ? spare : Buffer.allocUnsafe(length)
  return buffer.subarray(0, fs.readSync(fd, buffer, { length, position: 0 }))
}
