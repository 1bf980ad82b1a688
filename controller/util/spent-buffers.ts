// Node allocates a buffer for each read of a pipe. V8 lets 32 MiB of spent ones gather, and then collects its whole heap,
// which doubles the processor time of a long stream. A collection of the young generation alone frees them.
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { memoize } from './result.ts'

const EVERY_BYTES = 4 << 20

type Collect = (options: { type: 'minor' }) => void

const collector = memoize((): Collect => {
  if (globalThis.gc) return globalThis.gc
  setFlagsFromString('--expose-gc')
  const collect = runInNewContext('gc') as Collect
  setFlagsFromString('--no-expose-gc')
  return collect
})

let bytes = 0

/** To be called with each chunk of a long stream. */
export function freeSpentBuffers(chunk: Buffer): void {
  if ((bytes += chunk.length) < EVERY_BYTES) return
  bytes = 0
  collector()({ type: 'minor' })
}
