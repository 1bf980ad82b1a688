// Repeats a call of the CLI that the gateway refused for a transient reason.
import { setTimeout as sleep } from 'node:timers/promises'
import { ok, safeTry } from 'neverthrow'
import { GATEWAY_BUSY, SANDBOX_PENDING } from '../../../reconcilers/model/failure-codes.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Finished } from '../../util/run.ts'
import { failure } from './failures.ts'

/** The first equals the gateway's `retry_delay`. Each gets up to half of its length as jitter. */
const RETRY_DELAYS_MS = [1000, 2000, 4000, 8000, 15_000]

const isTransient = ({ exitCode, stderr }: Finished): boolean =>
  exitCode !== 0 && [GATEWAY_BUSY, SANDBOX_PENDING].includes(failure(stderr).code)

/**
 * Returns the first result of `attempt` that is no transient refusal, or the last one after 30 to 45 s. A create that
 * the gateway had stored before it refused is answered with "already exists", which the engine handles by a new plan.
 */
export function retryTransient(
  attempt: () => AsyncResult<Finished>,
  wait: (ms: number) => Promise<unknown> = sleep,
): AsyncResult<Finished> {
  return safeTry(async function* () {
    for (const delayMs of RETRY_DELAYS_MS) {
      const finished = yield* attempt()
      if (!isTransient(finished)) return ok(finished)
      await wait(delayMs * (1 + Math.random() / 2))
    }
    return attempt()
  })
}
