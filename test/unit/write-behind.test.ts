import { randomBytes } from 'node:crypto'
import { PassThrough } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { setImmediate } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { writeBehind } from '../../controller/util/write-behind.ts'

test('the source runs 4 MiB ahead of a reader that waits, and every byte arrives in order', async () => {
  const chunks = Array.from({ length: 200 }, () => randomBytes(1 << 16))
  const input = new PassThrough()
  let taken = 0
  async function* source() {
    for (const chunk of chunks) yield (taken++, chunk)
  }
  const sent = pipeline(source(), writeBehind(input))
  await setImmediate()
  expect(taken).toBe(64)
  const [read] = await Promise.all([buffer(input), sent])
  expect(read.equals(Buffer.concat(chunks))).toBe(true)
})

test('an input that closes fails the pipeline, and ends the source', async () => {
  const input = new PassThrough()
  let hasEnded = false
  async function* source() {
    try {
      for (;;) yield Buffer.alloc(1 << 16)
    } finally {
      hasEnded = true
    }
  }
  const sent = pipeline(source(), writeBehind(input))
  await setImmediate()
  input.destroy()
  await expect(sent).rejects.toThrow()
  expect(hasEnded).toBe(true)
})

test('a source that fails closes the input without ending it', async () => {
  const input = new PassThrough()
  async function* source() {
    yield Buffer.from('a part')
    throw new Error('cut short')
  }
  await expect(pipeline(source(), writeBehind(input))).rejects.toThrow('cut short')
  expect([input.destroyed, input.writableEnded]).toEqual([true, false])
})
