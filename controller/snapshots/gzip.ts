// Compresses on several cores, as pigz does: blocks are deflated on their own, and joined into one ordinary gzip stream.
import { promisify } from 'node:util'
import { constants, crc32, deflateRaw, deflateRawSync } from 'node:zlib'

const BLOCK_BYTES = 1 << 20
/** As many as Node's pool has threads. */
const AT_ONCE = 4
const SAMPLES = 16
const SAMPLE_BYTES = 1024
/** A block whose samples keep more of their size than this is stored as it is. */
const WORTHWHILE = 0.97

/** Deflate, with no name and no date, made on Unix. */
const HEADER = Buffer.of(0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3)

const deflate = promisify(deflateRaw)

export async function* gzipped(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  yield HEADER
  const underWay: Promise<Buffer>[] = []
  let [sum, size] = [0, 0]
  for await (const block of blocksOf(chunks)) {
    sum = crc32(block, sum)
    size += block.length
    const packed = pack(block)
    // Its failure is thrown when its turn comes.
    packed.catch(() => undefined)
    if (underWay.push(packed) >= AT_ONCE) yield* underWay.splice(0, 1)
  }
  yield* underWay
  const trailer = Buffer.alloc(8)
  trailer.writeUInt32LE(sum)
  trailer.writeUInt32LE(size % 2 ** 32, 4)
  yield Buffer.concat([deflateRawSync(''), trailer])
}

async function* blocksOf(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const held: Buffer[] = []
  let bytes = 0
  for await (const chunk of chunks) {
    held.push(chunk)
    if ((bytes += chunk.length) < BLOCK_BYTES) continue
    bytes = 0
    yield Buffer.concat(held.splice(0))
  }
  if (bytes > 0) yield Buffer.concat(held)
}

/** The flush ends the block on a whole byte, and leaves the stream open for the next. */
async function pack(block: Buffer): Promise<Buffer> {
  const level = (await compresses(block)) ? constants.Z_BEST_SPEED : constants.Z_NO_COMPRESSION
  return deflate(block, { level, finishFlush: constants.Z_SYNC_FLUSH, chunkSize: block.length + 1024 })
}

/** Media and packed files take deflate the longest, and gain nothing. */
async function compresses(block: Buffer): Promise<boolean> {
  const step = Math.floor(block.length / SAMPLES)
  const sample = Buffer.concat(
    Array.from({ length: SAMPLES }, (_, index) => block.subarray(index * step, index * step + SAMPLE_BYTES)),
  )
  return (await deflate(sample, { level: constants.Z_BEST_SPEED })).length < WORTHWHILE * sample.length
}
