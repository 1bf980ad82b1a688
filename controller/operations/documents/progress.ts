import type { CopyProgress, ProgressListener } from '../caller.ts'
import { problemAsJson, type ProblemDocument } from './problems.ts'
import { planAsJson, ranAsJson, stepAsJson, type StepDocument } from './steps.ts'

export type Progress =
  /** These steps are about to run. */
  | { type: 'planned'; steps: StepDocument[] }
  /** A sandbox's remaining steps differ from those that were planned. */
  | { type: 'replanned'; sandbox: string; reason: string; steps: StepDocument[] }
  | { type: 'stepStarted'; step: StepDocument }
  | { type: 'stepEnded'; step: StepDocument; problem?: ProblemDocument }
  | { type: 'notice'; message: string }
  | ({ type: 'copying' } & CopyProgress)
  /** From a watcher: the problems of a sandbox, or without `sandbox` of the specs. A dry run adds the `drift`. */
  | { type: 'watched'; sandbox?: string; problems: ProblemDocument[]; drift: StepDocument[] }

/** Turns an operation's progress into plain documents, which hold no spec and no secret. */
export const progressAsJson = (emit: (event: Progress) => void): ProgressListener => ({
  planned: (plans, rollout) => emit({ type: 'planned', steps: planAsJson(plans, rollout) }),
  rolloutChanged: (message) => emit({ type: 'notice', message }),
  replanned: (plan, reason) => emit({ type: 'replanned', sandbox: plan.name, reason, steps: planAsJson([plan]) }),
  stepStarted: (sandbox, step) => emit({ type: 'stepStarted', step: stepAsJson(sandbox, step) }),
  stepEnded: (sandbox, ran, why) =>
    emit({ type: 'stepEnded', step: ranAsJson(sandbox, ran), problem: why && problemAsJson({ ...why, sandbox }) }),
  copying: (progress) => emit({ type: 'copying', ...progress }),
  notIsolated: (message) => emit({ type: 'notice', message }),
  selfTestProgress: (message) => emit({ type: 'notice', message }),
})
