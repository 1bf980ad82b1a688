import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { appendFile } from 'node:fs/promises'
import { TOP } from '../../../agents/archive/copy.ts'
import type { Entries } from '../../../agents/archive/entry.ts'
import { decodeName, encodeName } from '../../../agents/archive/names.ts'
import { writeTar } from '../../../agents/archive/tar.ts'
import { reasonOf } from '../../../agents/shared/errors.ts'
import type { CopyDestination, EntryHeader } from '../../../agents/shared/protocol.ts'
import { orThrow } from '../../snapshots/capture-sources.ts'
import { tryAsync } from '../../util/result.ts'
import { withScratchFile } from '../../util/scratch.ts'
import type { SandboxHandle } from '../registered.ts'
import type { Tally } from './tally.ts'

/** OpenShell streams nothing to a command's stdin, so a tar stream is uploaded in pieces of about this size. */
const PIECE_BYTES = 32 << 20
const UNPACK_MS = 6 * 60 * 60_000

/** Streams a path of this host into the sandbox, and gives the guest path that it took. Throws on failure. */
export async function copyIn(
  sandbox: SandboxHandle,
  path: string,
  destination: CopyDestination,
  tally: Tally,
): Promise<string> {
  const { runtime, subject, context } = sandbox
  const { name } = subject
  if (!fs.existsSync(path)) throw new Error('there is no such file or folder')
  const source = fs.realpathSync(path)
  const headers = [...list(source, TOP, tally)]
  if (!headers[0]) throw new Error(tally.problems[0]?.message)
  const isFolder = headers[0].type === 'directory'
  const target = await orThrow(runtime.guest(name, 'copy.locate', { destination, isFolder }))

  tally.totalBytes = headers.reduce((sum, { size }) => sum + size, 0)
  const sent: Sent = { pieces: [], bytes: 0 }
  try {
    await upload(sandbox, writeTar(tally.counting(withContent(source, headers))), sent)
  } catch (error) {
    await runtime.guest(name, 'copy.in', sent)
    throw error
  }
  // Under the lock, no replacement or restore is under way that would drop these files.
  await orThrow(
    context.deps.store.withSandbox(name, () => runtime.guest(name, 'copy.in', { ...sent, destination }, UNPACK_MS)),
  )
  return target.path
}

function* list(file: string, path: string, tally: Tally): Generator<EntryHeader> {
  const bytes = encodeName(file)
  try {
    const stats = fs.lstatSync(bytes)
    const header = { path, mode: stats.mode & 0o777, mtimeMs: stats.mtimeMs, size: 0 }
    if (stats.isSymbolicLink()) {
      yield { ...header, type: 'symlink', target: decodeName(fs.readlinkSync(bytes, 'buffer')) }
    } else if (stats.isDirectory()) {
      const names = fs.readdirSync(bytes, 'buffer').map(decodeName)
      yield { ...header, type: 'directory' }
      for (const name of names) yield* list(`${file}/${name}`, `${path}/${name}`, tally)
    } else if (stats.isFile()) {
      fs.accessSync(bytes, fs.constants.R_OK)
      yield { ...header, type: 'file', size: stats.size }
    } else tally.skipped(file, 'not a file, a folder or a link')
  } catch (error) {
    tally.missed(file, reasonOf(error))
  }
}

/** Of a file that has grown since it was listed, such as a log, the start is sent. */
async function* withContent(source: string, headers: EntryHeader[]): Entries {
  async function* content({ path, size }: EntryHeader): AsyncIterable<Buffer> {
    if (size > 0) yield* fs.createReadStream(encodeName(source + path.slice(TOP.length)), { end: size - 1 })
  }
  for (const header of headers) yield { ...header, body: content(header) }
}

interface Sent {
  pieces: string[]
  bytes: number
}

/** Adds each piece to `sent` once it has arrived. */
async function upload({ runtime, subject }: SandboxHandle, tar: AsyncIterable<Buffer>, sent: Sent): Promise<void> {
  const chunks = tar[Symbol.asyncIterator]()
  let next = await chunks.next()
  const fill = async (file: string): Promise<void> => {
    for (const limit = sent.bytes + PIECE_BYTES; !next.done && sent.bytes < limit; next = await chunks.next()) {
      await appendFile(file, next.value)
      sent.bytes += next.value.length
    }
  }
  try {
    while (!next.done) {
      const piece = withScratchFile(`sandkeeper-${randomBytes(8).toString('hex')}.part`, '', (file) =>
        tryAsync('copy.failed', 'nothing was changed', () => fill(file)).andThen(() =>
          runtime.upload(subject.name, file),
        ),
      )
      sent.pieces.push(await orThrow(piece))
    }
  } finally {
    await chunks.return?.()
  }
}
