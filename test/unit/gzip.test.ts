import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { inflateRawSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { collect } from '../../agents/archive/entry.ts'
import { gzipped } from '../../controller/snapshots/gzip.ts'

const MIB = 1 << 20
const text = (bytes) => Buffer.alloc(bytes, 'Some words, and more of them. ')

test.each([
  ['nothing', []],
  ['one byte', [Buffer.of(1)]],
  ['exactly one block', [text(MIB)]],
  [
    'more blocks than are packed at once',
    Array.from({ length: 30 }, (_, at) => (at % 7 < 3 ? text : randomBytes)(300_001)),
  ],
])('gzip reads back %s, which is one member', async (_, chunks) => {
  const packed = await collect(gzipped(chunks))
  const whole = Buffer.concat(chunks)
  expect(execFileSync('gzip', ['-d'], { input: packed, maxBuffer: Infinity }).equals(whole)).toBe(true)
  expect(inflateRawSync(packed.subarray(10, -8)).equals(whole)).toBe(true)
})

test('text beside random bytes is still compressed, also within a block', async () => {
  const chunks = [randomBytes(MIB), text(MIB), randomBytes(MIB / 2), text(MIB / 2)]
  expect((await collect(gzipped(chunks))).length).toBeLessThan(1.55 * MIB)
})

test('a source that fails leaves no finished stream', async () => {
  async function* failing() {
    yield text(2 * MIB)
    throw new Error('cut short')
  }
  await expect(collect(gzipped(failing()))).rejects.toThrow('cut short')
})
