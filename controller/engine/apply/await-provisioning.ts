// Waits for a create or a start that the gateway continues after its CLI has timed out or was killed.
import { err, ok, safeTry } from 'neverthrow'
import { problem } from '../../../reconcilers/model/problem.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { EffectContext } from './effect.ts'

const POLL_INTERVAL_MS = 2000
/** The gateway acts on a deadline some time after it has passed, and by its own clock. */
const DEADLINE_GRACE_MS = 30_000

/** Returns the sandbox's phase once it has left Provisioning and Starting, or has no deadline left. */
export function awaitProvisioning({ runtime, name, deps, signal }: EffectContext): AsyncResult<string | undefined> {
  return safeTry(async function* () {
    for (;;) {
      const { phase, provisioningDeadline = 0 } = (yield* runtime.list(name)).find((each) => each.name === name) ?? {}
      const isInProgress = phase === 'Provisioning' || phase === 'Starting'
      if (!isInProgress || deps.clock.now() > provisioningDeadline + DEADLINE_GRACE_MS) return ok(phase)
      if (signal?.aborted) return err(problem('run.interrupted', 'interrupted', 'Run again to finish.'))
      await deps.clock.sleep(POLL_INTERVAL_MS)
    }
  })
}
