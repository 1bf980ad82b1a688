import { availableParallelism } from 'node:os'
import pLimit from 'p-limit'

/** Runs work that keeps a core busy, at most one piece for each core. */
export type Limiters = <T>(work: () => PromiseLike<T>) => Promise<T>

/** Work that takes longer than this is probably waiting, and gives its slot to the next. */
const LEASE_MS = 15_000

/** Observing one sandbox is short, CPU-bound work, unless the sandbox hangs. */
export const observationLimit = (): Limiters => createLimiters(availableParallelism() * 3, 3000)

export function createLimiters(count = availableParallelism(), leaseMs = LEASE_MS): Limiters {
  const limit = pLimit(count)
  return async (work) => {
    const release = await new Promise<() => void>(
      (granted) => void limit(() => new Promise<void>((done) => granted(done))),
    )
    const lease = setTimeout(release, leaseMs).unref()
    try {
      return await work()
    } finally {
      clearTimeout(lease)
      release()
    }
  }
}
