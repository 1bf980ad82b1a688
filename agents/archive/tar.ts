// Reads and writes tar streams. The libraries for this take names for UTF-8, and lose every other byte of them.
import { collect, type Entries, type Entry } from './entry.ts'
import { decodeName, encodeName } from './names.ts'

const BLOCK = 512
const PIECE_BYTES = 1 << 16
const SMALL_BYTES = 1 << 14
const MAX_EXTENSION_BYTES = 1 << 20
const ZEROS = Buffer.alloc(BLOCK)

type Field = [offset: number, length: number]
const NAME: Field = [0, 100]
const MODE: Field = [100, 8]
const OWNERS: Field[] = [
  [108, 8],
  [116, 8],
]
const SIZE: Field = [124, 12]
const MTIME: Field = [136, 12]
const CHECKSUM: Field = [148, 8]
const FLAG = 156
const TARGET: Field = [157, 100]
const MAGIC: Field = [257, 8]
const PREFIX: Field = [345, 155]

const FLAGS = { file: '0', symlink: '2', directory: '5' }
const PLAIN: Record<string, Entry['type']> = { '\0': 'file', 0: 'file', 7: 'file', 2: 'symlink', 5: 'directory' }
const OTHERS: Record<string, string> = { 1: 'link', 3: 'character-device', 4: 'block-device', 6: 'fifo' }

/** An entry that is no file, folder or symbolic link. A `link` is a further name of the file `target`. */
export interface OtherEntry {
  path: string
  type: string
  target?: string
}

const slice = (block: Buffer, [offset, length]: Field): Buffer => block.subarray(offset, offset + length)
const paddingOf = (size: number): number => (BLOCK - (size % BLOCK)) % BLOCK
const untilZero = (bytes: Buffer): string => decodeName(bytes.includes(0) ? bytes.subarray(0, bytes.indexOf(0)) : bytes)

function checksumOf(block: Buffer): number {
  return sumOf(block) - sumOf(slice(block, CHECKSUM)) + CHECKSUM[1] * ' '.charCodeAt(0)
}

function sumOf(bytes: Buffer): number {
  let total = 0
  for (let at = 0; at < bytes.length; at++) total += bytes[at] ?? 0
  return total
}

/** Octal, or binary after a first byte of 0x80. A negative number, which only a time can be, counts as 0. */
function readNumber(block: Buffer, field: Field): number {
  const bytes = slice(block, field)
  if (bytes[0] === 0xff) return 0
  if (bytes[0] === 0x80) return bytes.subarray(1).reduce((total, byte) => total * 256 + byte, 0)
  return parseInt(untilZero(bytes), 8) || 0
}

function writeNumber(block: Buffer, [offset, length]: Field, value: number): void {
  const octal = value.toString(8).padStart(length - 1, '0')
  if (octal.length < length) return void block.write(octal, offset)
  block[offset] = 0x80
  block.writeBigUInt64BE(BigInt(value), offset + length - 8)
}

/** Each record is "LENGTH key=value" and a newline. */
function readPax(bytes: Buffer): Record<string, string> {
  const records: [string, string][] = []
  for (let at = 0; at < bytes.length;) {
    const [head, length, key] = /^(\d+) ([^=]*)=/.exec(bytes.toString('latin1', at, at + BLOCK)) ?? []
    if (!head || !key || Number(length) <= head.length) throw new Error('the tar stream has a damaged header')
    records.push([key, decodeName(bytes.subarray(at + head.length, at + Number(length) - 1))])
    at += Number(length)
  }
  return Object.fromEntries(records)
}

/** The entries of a ustar, GNU or pax stream. */
export async function* readTar(source: AsyncIterable<Buffer>, other: (entry: OtherEntry) => void): Entries {
  const chunks = source[Symbol.asyncIterator]()
  let buffer: Buffer = Buffer.alloc(0)
  let unread = 0
  const piece = async (): Promise<Buffer> => {
    if (buffer.length === 0) {
      const next = await chunks.next()
      if (next.done) throw new Error('the tar stream ends early')
      buffer = next.value
    }
    const taken = buffer.subarray(0, Math.min(unread, PIECE_BYTES))
    buffer = buffer.subarray(taken.length)
    unread -= taken.length
    return taken
  }
  async function* body(): AsyncIterable<Buffer> {
    while (unread > 0) yield await piece()
  }
  const take = (length: number): Promise<Buffer> => ((unread = length), collect(body()))

  try {
    let extended: Record<string, string> = {}
    for (let block = await take(BLOCK); block.some(Boolean); block = await take(BLOCK)) {
      if (readNumber(block, CHECKSUM) !== checksumOf(block)) throw new Error('the tar stream has a damaged header')
      const flag = block.toString('latin1', FLAG, FLAG + 1)
      const isExtension = 'xgLK'.includes(flag)
      const size = !isExtension && extended.size ? Number(extended.size) : readNumber(block, SIZE)
      if (!Number.isSafeInteger(size) || size < 0 || (isExtension && size > MAX_EXTENSION_BYTES))
        throw new Error('the tar stream has a damaged header')

      if (isExtension) {
        const bytes = await take(size)
        if (flag === 'x') extended = { ...extended, ...readPax(bytes) }
        else if (flag !== 'g') extended[flag === 'L' ? 'path' : 'linkpath'] = untilZero(bytes)
      } else {
        const prefix = untilZero(slice(block, MAGIC)) === 'ustar' ? untilZero(slice(block, PREFIX)) : ''
        const path = (extended.path ?? (prefix && `${prefix}/`) + untilZero(slice(block, NAME))).replace(/\/$/, '')
        const target = extended.linkpath ?? (untilZero(slice(block, TARGET)) || undefined)
        const [type, mode, mtimeMs] = [PLAIN[flag], readNumber(block, MODE) & 0o7777, readNumber(block, MTIME) * 1000]
        extended = {}
        unread = size
        if (type) yield { path, type, mode, mtimeMs, size, target, body: body() }
        else other({ path, type: OTHERS[flag] ?? 'special file', target })
        while (unread > 0) await piece()
      }
      await take(paddingOf(size))
    }
    // Only its very end shows that the source has not failed.
    while (!(await chunks.next()).done);
  } finally {
    await chunks.return?.()
  }
}

function headerOf(
  flag: string,
  name: Buffer,
  { mode = 0, mtimeMs = 0, size, target = '' }: Partial<Entry> & { size: number },
): Buffer {
  const block = Buffer.allocUnsafe(BLOCK).fill(0)
  name.copy(slice(block, NAME))
  encodeName(target).copy(slice(block, TARGET))
  writeNumber(block, MODE, mode)
  for (const owner of OWNERS) writeNumber(block, owner, 0)
  writeNumber(block, SIZE, size)
  writeNumber(block, MTIME, Math.min(Math.max(0, Math.floor(mtimeMs / 1000)), 2 ** 40))
  block.write(flag, FLAG)
  block.write('ustar  ', MAGIC[0])
  writeNumber(block, CHECKSUM, checksumOf(block))
  return block
}

function extensionFor(flag: 'L' | 'K', name: Buffer): Buffer[] {
  const size = name.length + 1
  if (size <= NAME[1]) return []
  return [headerOf(flag, Buffer.from('././@LongLink'), { size }), name, Buffer.alloc(1 + paddingOf(size))]
}

/** In GNU's format, where names are plain bytes. Small pieces are joined, since each write costs, and large ones are not copied. */
export async function* writeTar(entries: Entries): AsyncIterable<Buffer> {
  const pending: Buffer[] = []
  let pendingBytes = 0
  const flush = (): Buffer => ((pendingBytes = 0), Buffer.concat(pending.splice(0)))
  const hold = (...pieces: Buffer[]): void => {
    for (const piece of pieces) pendingBytes += piece.length
    pending.push(...pieces)
  }
  for await (const entry of entries) {
    const { path, type, size, target = '', body } = entry
    const name = encodeName(type === 'directory' ? `${path}/` : path)
    hold(...extensionFor('L', name), ...extensionFor('K', encodeName(target)), headerOf(FLAGS[type], name, entry))
    let written = 0
    for await (const chunk of body) {
      written += chunk.length
      if (chunk.length < SMALL_BYTES) hold(chunk)
      else {
        if (pendingBytes > 0) yield flush()
        yield chunk
      }
      if (pendingBytes >= PIECE_BYTES) yield flush()
    }
    if (written !== size) throw new Error(`${JSON.stringify(path)} came with ${written} of its ${size} bytes`)
    hold(ZEROS.subarray(0, paddingOf(size)))
    if (pendingBytes >= PIECE_BYTES) yield flush()
  }
  hold(Buffer.alloc(2 * BLOCK))
  yield flush()
}
