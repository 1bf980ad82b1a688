import { runInNewContext } from 'node:vm'
import { expect, test } from 'vitest'
import { stream } from '../../controller/util/run.ts'

test('a long stream comes whole, and leaves no collector exposed to the program that uses the library', async () => {
  const chunks = []
  for await (const chunk of stream('sh', ['-c', 'yes abc | head -c 20000000'], { env: process.env })) chunks.push(chunk)
  expect(Buffer.concat(chunks).equals(Buffer.alloc(20_000_000, 'abc\n'))).toBe(true)
  expect([typeof globalThis.gc, runInNewContext('typeof gc')]).toEqual(['undefined', 'undefined'])
})
