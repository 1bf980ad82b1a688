// One file, folder or link on its way into or out of an archive. The functions in this folder throw, and their callers catch.
import { posix } from 'node:path'
import type { EntryHeader } from '../shared/protocol.ts'

/** `body` must be read, or left, before the next entry is asked for. */
export interface Entry extends EntryHeader {
  body: AsyncIterable<Buffer> | Buffer[]
}

export type Entries = AsyncIterable<Entry>

const MAX_ENTRIES = 500_000
export const MAX_BYTES = 256 * 2 ** 30

/** Linux opens no path of this many bytes. */
export const PATH_MAX = 4096

const ZEROS = Buffer.alloc(1 << 16)

/** A restore skips such a piece of a file, so that a sparse file stays sparse. */
export const isHole = (chunk: Buffer): boolean => chunk.length >= 4096 && chunk.equals(ZEROS.subarray(0, chunk.length))

export async function collect(body: Entry['body']): Promise<Buffer> {
  const chunks: Buffer[] = []
  for await (const chunk of body) chunks.push(chunk)
  return Buffer.concat(chunks)
}

/** An empty name, `.`, `..`, or a NUL. */
const UNSAFE_NAME = /(?:^|\/)\.{0,2}(?:\/|$)|\0/

/** Entries are untrusted. Passes on only those that unpack inside the destination. */
export async function* guarded(entries: Entries): Entries {
  const folders = new Set(['.'])
  const others = new Set<string>()
  let bytes = 0
  for await (const entry of entries) {
    const { path, type, size, target } = entry
    const refuse = (why: string): never => {
      throw new Error(`the entry ${JSON.stringify(path.slice(0, 200))} ${why}`)
    }
    if (path.length > 2 * PATH_MAX || UNSAFE_NAME.test(path)) refuse('has an unsafe path')
    if (!folders.has(posix.dirname(path))) refuse('does not lie in a folder of the archive')
    if (folders.has(path) || others.has(path)) refuse('comes twice')
    if (type !== 'file' && size !== 0) refuse('has content, but is no file')
    if (type === 'symlink' && (!target || target.length > PATH_MAX || target.includes('\0')))
      refuse('has no usable target')
    if (folders.size + others.size > MAX_ENTRIES) refuse(`exceeds the limit of ${MAX_ENTRIES} entries`)
    if ((bytes += size) > MAX_BYTES) refuse('exceeds the limit of 256 GiB')
    ;(type === 'directory' ? folders : others).add(path)
    yield entry
  }
}
