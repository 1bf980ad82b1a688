// The decisions of a rollback, in two stages: undo the failed step, and then return to a state that worked.
import { isVerdict, VERDICTS, verifyDigest } from '../compare/verification.ts'
import { isRefusal } from '../model/failure-codes.ts'
import type { Failed, Location, SandboxRecord } from '../model/record.ts'
import type { Target } from '../model/desired.ts'
import { ifPresent } from '../model/observation.ts'
import { isBeingReplaced, isBroken, type ObservedState } from '../model/observed.ts'
import type { Step } from '../model/step.ts'
import { same } from '../model/values.ts'
import { ruleOf } from '../steps/rules.ts'
import type { StepFailure } from './failures.ts'
import { lastAppliedTarget } from './fallback.ts'
import type { Plan } from './pipeline.ts'

export const FAILED_STARTS = ['agent.exited', 'agent.silent']

/** Failures that the spec itself causes, so that a retry would only cost more downtime. */
const SPEC_FAULTS = [...FAILED_STARTS, 'openshell.rejected', ...Object.values(VERDICTS)]

export type Undo =
  /** The run was asked to stop. The next run continues from the journal. */
  | { kind: 'interrupted' }
  /** The failed plan was itself an undo. */
  | { kind: 'incomplete' }
  /** The next run finishes the plan: a destroy is past its final snapshot, or the gateway is unavailable. */
  | { kind: 'none' }
  /** `journal` is what happens to the journal first: it records the undo, it is closed, or it stays as it is. */
  | { kind: 'undo'; journal: 'undo' | 'close' | 'keep'; target: Target }

/** The first stage: whether a failed plan is rolled back at all. `appliedLocation` is that of the last working spec. */
export function chooseUndo(
  { purpose, target, steps }: Plan,
  { at, step, problem }: StepFailure,
  appliedLocation?: Location,
): Undo {
  if (problem.code === 'run.interrupted') return { kind: 'interrupted' }
  if (purpose === 'undo' || !target) return { kind: 'incomplete' }
  // A destroy that could not save the data is cancelled.
  if (purpose === 'destroy' && !steps.slice(at).some(({ kind }) => kind === 'snapshot.create')) return { kind: 'none' }
  // A rollback would need the same gateway, unless the plan moves the sandbox to another.
  const isMoving = appliedLocation !== undefined && !same(appliedLocation, target.desired.place)
  if (purpose === 'converge' && problem.code.startsWith('gateway.') && !isMoving) return { kind: 'none' }
  // A journal that ends at a delete marks the sandbox as half deleted.
  const isCancelled = purpose === 'destroy' || (step.kind === 'sandbox.delete' && isRefusal(problem.code))
  return { kind: 'undo', journal: ruleOf(step).undo ? 'undo' : isCancelled ? 'close' : 'keep', target }
}

export interface Revert {
  kind: 'revert'
  /** The record's `failed`, if the spec must not be tried again until it changes. */
  failed?: Failed
  /** False after a failed start: a sandbox whose start has just been undone is not started again. */
  reapply: boolean
}

export type Rollback =
  /** The failed start left a container running that the runtime cannot stop. */
  | { kind: 'unstoppable' }
  /** Return to the last applied spec and its ports. */
  | Revert
  /** The restore changed nothing, so the agent starts again with the home that it had. */
  | { kind: 'cancel-restore' }
  /** There is nothing to return to, but the forwards can still be reconciled. */
  | { kind: 'forwards'; failed?: Failed }
  | { kind: 'none' }

/**
 * The second stage: what to return to. `attempted` are the steps of the failed plan that ran, the failed one included,
 * and `view` is from after the undo.
 */
export function chooseRollback(
  { purpose, target }: { purpose: Plan['purpose']; target: Target },
  { step, problem }: StepFailure,
  attempted: Step[],
  view: ObservedState,
): Rollback {
  const { record } = view
  const isUnstoppable = isBroken(view) && !view.capabilities.recoversFromError
  if (step.kind === 'sandbox.start' && isUnstoppable && ifPresent(view.container)?.state === 'running') {
    return { kind: 'unstoppable' }
  }

  // The forwards come before `verify`, but a port that stays is no part of the change.
  if (step.kind === 'forward.start' && same(record.applied?.ports, target.ports)) return { kind: 'none' }

  // Reverting would delete what that agent may have written, so it takes a failure that is the spec's own.
  const keeps = hasUnseenLaunch(record, attempted) && !SPEC_FAULTS.includes(problem.code)
  const applied = record.applied && !target.fallback && !keeps ? lastAppliedTarget(view) : undefined
  const under = isVerdict(problem.code) ? verifyDigest(target) : undefined
  // A first spec, or one in which only a secret's value changed, has no other behind it.
  if (under && (applied?.revision ?? target.revision) === target.revision)
    return { kind: 'forwards', failed: { message: problem.message, replace: false, kept: true, under } }
  if (applied && (applied.revision !== target.revision || !same(applied.ports, target.ports))) {
    const replace = attempted.some((each) => each.kind === 'workspace.save' && !each.atStop) || isBeingReplaced(view)
    // If only an automatic port was moving, the spec is not at fault.
    const stalls = applied.revision !== target.revision && (replace || SPEC_FAULTS.includes(problem.code))
    const failed = stalls ? { message: problem.message, replace, under } : undefined
    return { kind: 'revert', failed, reapply: step.kind !== 'sandbox.start' }
  }

  const isRestoring =
    step.kind === 'snapshot.restore' ||
    (step.kind === 'snapshot.create' && step.occasion === 'before-restore' && !step.ofCopy)
  if (isRestoring && !record.restoring) return { kind: 'cancel-restore' }
  if (target.paused || record.paused.spec || record.paused.operator) return { kind: 'none' }
  return { kind: purpose === 'converge' && !step.kind.startsWith('forward.') ? 'forwards' : 'none' }
}

/** Whether an earlier run launched an agent on the replacement sandbox, and did not record how that went. */
function hasUnseenLaunch({ carry, starts }: SandboxRecord, attempted: Step[]): boolean {
  const { at = Infinity, served } = carry?.into ?? {}
  const inThisPlan = attempted.filter(({ kind }) => kind === 'agent.start').length
  return !served && starts.filter((start) => start >= at).length > inThisPlan
}
