import { err, ok, type Result } from 'neverthrow'
import type { Allocation } from '../fleet/allocate.ts'
import { diff } from '../compare/changes.ts'
import { failedAnotherVerify } from '../compare/verification.ts'
import { noLongerAdopted, portsOfAdopted } from '../concerns/adoption.ts'
import type { PlanFlags, PlanError } from '../concerns/reconciler.ts'
import { type Target, lifecycleOf, type ResolvedSpec } from '../model/desired.ts'
import { interrupts } from './deferral.ts'
import { planDeparture } from './departure.ts'
import { lastAppliedTarget } from './fallback.ts'
import { finish, runReconcilers, emptyPlan, type Plan } from './pipeline.ts'
import { pausedProblem, planStored } from './plan-stored.ts'
import { problem, type Problem } from '../model/problem.ts'
import { type Failed, isRegistered } from '../model/record.ts'
import { planRecovery } from './recovery.ts'
import { mapValues } from '../model/values.ts'
import { awaitsWorkspace, type ObservedState } from '../model/observed.ts'

/** Plans towards the spec. Where that is refused, it says why, and maintains the last spec that worked. */
export function planSandbox(
  resolvedSpec: ResolvedSpec,
  allocation: Allocation,
  view: ObservedState,
  flags: PlanFlags,
): Plan {
  const mode = { ...flags, declared: true }
  const { name } = resolvedSpec.desired
  const { record } = view
  if (isRegistered(record) && record.source.id !== resolvedSpec.source.id && !mode.takeOver) {
    const message = `this sandbox belongs to the specs in ${record.source.id}`
    return emptyPlan(name, problem('source.other', message, 'To manage it from here, add --take-over.'))
  }
  // Another run has renamed or destroyed it since the specs were resolved.
  if (resolvedSpec.desired.renameTo && !isRegistered(record)) return emptyPlan(name)
  if (resolvedSpec.paused || record.paused.operator) return planPause(resolvedSpec, view)
  const recovery = planRecovery(name, view)
  if (recovery) return recovery

  if (resolvedSpec.movedTo) return planDeparture(resolvedSpec, view, mode)

  if (mode.repairOnly) return planStored(name, view, mode, lifecycleOf(resolvedSpec))

  const target = failure(resolvedSpec, view)
    .andThen(() => (resolvedSpec.desired.adopt ? portsOfAdopted(resolvedSpec.desired, view) : allocation))
    .map((ports): Target => ({ ...resolvedSpec, ports, fallback: false }))
  const planned = target.andThen((each) => runReconcilers(each, view, mode))
  if (planned.isOk()) {
    const { steps, problems = [] } = planned.value
    if (!mode.awaitsTurn || !interrupts(resolvedSpec, view, steps)) return finish(name, planned.value)
    const kept = planStored(name, view, mode, lifecycleOf(resolvedSpec))
    return finish(name, { ...kept, deferred: steps, problems: [...kept.problems, ...problems] })
  }

  const { blocked, stall, holds, ...refusal }: PlanError = planned.error
  // With the old sandbox gone and the new one unfit, the way back is a replacement too, and the spec has failed.
  const replacing =
    awaitsWorkspace(view) && view.sandbox.is === 'present' && record.target === resolvedSpec.revision && !record.failed
  const kept = planStored(name, view, mode, lifecycleOf(resolvedSpec))
  if (!replacing || !kept.steps.some(({ kind }) => kind === 'sandbox.delete')) {
    return finish(name, { ...kept, blocked, problems: [refusal, ...kept.problems] })
  }
  const steps = [{ kind: 'spec.fail', message: refusal.message, reason: refusal.message } as const, ...kept.steps]
  return finish(name, { ...kept, steps, problems: [refusal, ...kept.problems] })
}

function failure(resolvedSpec: ResolvedSpec, { record }: ObservedState): Result<void, Problem> {
  const { desired, revision, refusal } = resolvedSpec
  if (refusal) return err(refusal)
  if (record.adopted && !desired.adopt && !desired.renameTo) return err(noLongerAdopted(desired.name))
  const isSameSpec = record.target === revision && !failedAnotherVerify(record, resolvedSpec)
  return record.failed && isSameSpec ? err(failedSpec(record.failed)) : ok()
}

/** The error of a spec that failed, and is not tried again until it changes or is resumed. */
export const failedSpec = ({ message, kept }: Failed): Problem =>
  problem(
    'spec.stalled',
    `Stalled: ${kept ? 'this spec failed with nothing to roll back to, and stays in place:' : 'this spec was rolled back, because'} ${message}`,
    'Change the spec, or try it again after "sandkeeper resume".',
  )

/** The pause and the protection are recorded, so that commands that read no specs honour them. */
function planPause(resolvedSpec: ResolvedSpec, view: ObservedState): Plan {
  const { name } = resolvedSpec.desired
  const stored = lastAppliedTarget(view)
  const plan = emptyPlan(name, pausedProblem(name, resolvedSpec.paused))
  const guards = ({ paused, protect }: ResolvedSpec): Record<string, string> => mapValues({ paused, protect }, String)
  const changes = stored ? diff(guards(stored), guards(resolvedSpec)) : []
  if (!stored || changes.length === 0) return plan
  return {
    ...plan,
    target: { ...stored, paused: resolvedSpec.paused, protect: resolvedSpec.protect, commit: resolvedSpec.commit },
    steps: [{ kind: 'spec.accept', reason: 'the spec changed', changes }],
  }
}
