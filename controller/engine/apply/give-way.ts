// A scheduled snapshot or backup holds the sandbox's lock, so it must not keep a dead agent or forward waiting.
import { ResultAsync } from 'neverthrow'
import { problem } from '../../../reconcilers/model/problem.ts'
import { ifPresent } from '../../../reconcilers/model/observation.ts'
import { GAVE_WAY } from '../../../reconcilers/model/step.ts'
import type { AsyncResult } from '../../util/result.ts'
import { answersThrough } from '../observe/forwards.ts'
import type { Runtime } from '../../runtimes/runtime.ts'
import type { EffectContext } from './effect.ts'

const PROBE_EVERY_MS = 3000
/** Most snapshots end by themselves within these, and one probe may fail under their load. */
const FAILED_PROBES = 4
const IDLE_PROBE_EVERY_MS = 500

/**
 * Runs a capture, and cancels it once a forward that answered before it has stopped answering. The `signal` that it gets
 * is aborted then, and with the run's. Work that is `idle` puts no load on the sandbox, and so gives way sooner.
 */
export function givingWay<T>(
  io: EffectContext,
  capture: (io: EffectContext) => AsyncResult<T>,
  { what = 'snapshot', idle = false } = {},
): AsyncResult<T> {
  const { deps, target, view } = io
  const serving = ifPresent(view.forwards)?.ours.filter(({ answers }) => answers) ?? []
  const readers: AsyncIterator<Buffer>[] = []
  const guestStream: Runtime['guestStream'] = (...call) =>
    io.runtime.guestStream(...call).andTee(({ output }) => readers.push(output[Symbol.asyncIterator]()))

  let failures = 0
  const gaveWay = new AbortController()
  const signal = AbortSignal.any([gaveWay.signal, ...(io.signal ? [io.signal] : [])])
  const probe = async (): Promise<void> => {
    const answers = await Promise.all(
      serving.map(async (forward) => {
        const isOurs = forward.tunnel !== undefined && deps.host.isAlive(forward.tunnel)
        return isOurs && answersThrough(deps.host, forward, target.desired, view.record)
      }),
    )
    failures = answers.every(Boolean) ? 0 : failures + 1
    if (failures < FAILED_PROBES) return
    gaveWay.abort()
    await Promise.allSettled(readers.map(async (reader) => reader.return?.()))
  }
  const timer = setInterval(() => void probe(), idle ? IDLE_PROBE_EVERY_MS : PROBE_EVERY_MS).unref()
  const captured = (async () => capture({ ...io, signal, runtime: { ...io.runtime, guestStream } }))()
  return new ResultAsync(captured.finally(() => clearInterval(timer))).mapErr((why) =>
    gaveWay.signal.aborted ? problem(GAVE_WAY, `the ${what} was cancelled, because the agent stopped answering`) : why,
  )
}
