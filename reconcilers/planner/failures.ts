// What a failure calls for: a new plan, a rollback, a later retry, or no retry.
import { ADMISSION_DENIED, isHostFailure, isRefusal } from '../model/failure-codes.ts'
import { ifPresent } from '../model/observation.ts'
import { isBroken, isPruned, type ObservedState } from '../model/observed.ts'
import { isError, type Problem } from '../model/problem.ts'
import type { SandboxRecord } from '../model/record.ts'
import { GAVE_WAY, type Step } from '../model/step.ts'

export interface StepFailure {
  /** The step's index in its plan. */
  at: number
  step: Step
  problem: Problem
}

/** True for a start that tries to bring a sandbox out of the Error phase. */
export const isRecovery = (step?: Step): boolean => step?.kind === 'sandbox.start' && step.recover === true

/** The problem of a start that the gateway's configuration forbids. A new sandbox of the same shape would be refused too. */
export const getStartRefusal = (failure?: Omit<StepFailure, 'at'>): Problem | undefined =>
  failure?.step.kind === 'sandbox.start' && [ADMISSION_DENIED, 'openshell.rejected'].includes(failure.problem.code)
    ? { ...failure.problem, message: `the gateway refuses to start the sandbox: ${failure.problem.message}` }
    : undefined

/** The problem of a scheduled backup that failed. The rest of its plan goes on without it. */
export const failedBackup = (failure?: StepFailure): Problem | undefined =>
  failure?.step.kind === 'backup.create' &&
  failure.step.occasion === 'scheduled' &&
  ![GAVE_WAY, 'run.interrupted'].includes(failure.problem.code)
    ? { ...failure.problem, message: `could not write a backup: ${failure.problem.message}` }
    : undefined

/** The id of a backup that a sandbox was to start from, and that cannot be read back. The next plan passes it over. */
export const corruptBackup = (failure?: Omit<StepFailure, 'at'>): string | undefined =>
  failure?.step.kind === 'backup.fetch' && failure.step.takeKey && failure.problem.code === 'backup.corrupt'
    ? failure.step.id
    : undefined

/**
 * Gives `replan` if the failure shows that the observation is out of date, so that a new plan can deal with it, and
 * `rollback` otherwise. `view` is from after the step. `failedSteps` are all that failed in this run, this one included.
 */
export function classifyFailure(failure: StepFailure, view: ObservedState, failedSteps: Step[]): 'replan' | 'rollback' {
  return failedBackup(failure) || needsNewPlan(failure, view, failedSteps) ? 'replan' : 'rollback'
}

function needsNewPlan({ step, problem }: StepFailure, view: ObservedState, failedSteps: Step[]): boolean {
  const isFirstOfItsKind = failedSteps.filter(({ kind }) => kind === step.kind).length === 1
  if (step.kind === 'agent.await') return problem.code.startsWith('agent.')
  if (getStartRefusal({ step, problem })) return isFirstOfItsKind
  // Such a start was never tried, so it does not show that the sandbox needs a replacement.
  if (step.kind === 'sandbox.start' && (isHostFailure(problem.code) || isRefusal(problem.code))) return false
  if (isRecovery(step) || problem.code === GAVE_WAY) return true
  if (step.kind === 'sandbox.start') {
    if (isPruned(view)) return true
    // A start that leaves only an Error has nothing to undo. The next plan recovers or rescues the sandbox.
    const isOnlyError = isBroken(view) && ifPresent(view.container)?.state !== 'running'
    return isOnlyError && view.capabilities.recoversFromError === true && isFirstOfItsKind
  }
  if (corruptBackup({ step, problem })) return true
  // The next plan stores the missing credentials again, once.
  if (problem.code === 'credentials.late') return isFirstOfItsKind
  if (step.kind === 'sandbox.create') return problem.code === 'openshell.exists'
  if (step.kind !== 'forward.start' || view.forwards.is !== 'present') return problem.code === 'ports.collision'
  const { ours, foreignPorts } = view.forwards.value
  // The port was taken first by the tunnel of a killed run, or by another process while it can still be reallocated.
  const raced = problem.code !== 'step.unconfirmed' && ours.some(({ port }) => port === step.port)
  const pinned = view.record.adopted ?? view.revisions.target?.ports[step.process]?.pinned
  return raced || (foreignPorts.includes(step.port) && !pinned && !view.record.served.includes(step.port))
}

/** How a pass ended: `well` without errors, `stalled` if no retry can clear any of its errors, and else `failed`. */
export function classifyPass(problems: Problem[], record?: SandboxRecord): 'well' | 'stalled' | 'failed' {
  const errors = problems.filter(isError)
  if (errors.length === 0) return 'well'
  const terminal = ['spec.stalled', record?.stalled?.code]
  return errors.every(({ code }) => terminal.includes(code)) ? 'stalled' : 'failed'
}
