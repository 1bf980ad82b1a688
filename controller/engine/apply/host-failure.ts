// Attributes a failed step to the gateway or the container engine, so that its sandbox is not charged for it.
import { isBrokenByHost } from '../../../reconcilers/compare/host-faults.ts'
import { isHostFailure } from '../../../reconcilers/model/failure-codes.ts'
import type { Problem } from '../../../reconcilers/model/problem.ts'
import type { Step } from '../../../reconcilers/model/step.ts'
import { isReady, type ObservedState } from '../../../reconcilers/model/observed.ts'
import type { Dependencies } from '../dependencies.ts'
import { probeHost } from '../observe/host-probe.ts'

/** A call that loses its connection to the gateway fails with one of these codes. */
const AMBIGUOUS_CODES = [
  'exec.failed',
  'openshell.failed',
  'program.timeout',
  'restore.failed',
  'snapshot.failed',
  'step.unconfirmed',
]

/**
 * Returns the host's problem in place of an ambiguous `failure` if the host is unavailable. After a failure of
 * the host, it also resets the sandbox's budgets to those of `before`, the state from before the step.
 */
export async function attributeFailure(
  deps: Dependencies,
  name: string,
  { step, before, failure }: { step: Step; before: ObservedState; failure: Problem },
): Promise<Problem> {
  const { place, heals, failedStarts, restarts, revivals, launchedIn } = before.record
  const listed = AMBIGUOUS_CODES.includes(failure.code)
    ? await probeHost(deps.runtime(step.place ?? place), name)
    : undefined
  const cause = listed?.isErr() && isHostFailure(listed.error.code) ? listed.error : failure
  // A gateway that has just started lists its sandboxes as Ready, and then provisions them again.
  const sandbox = listed?.unwrapOr([]).find((each) => each.name === name)
  const isRestarting = isReady(before) && (sandbox?.phase === 'Provisioning' || isBrokenByHost(sandbox))
  if (isHostFailure(cause.code) || isRestarting)
    await deps.store.registry.update(
      name,
      (record) => record && { ...record, heals, failedStarts, restarts, revivals, launchedIn },
    )
  return cause
}
