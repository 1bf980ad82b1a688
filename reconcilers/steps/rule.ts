import type { Target } from '../model/desired.ts'
import type { Problem } from '../model/problem.ts'
import type { SandboxRecord } from '../model/record.ts'
import type { RefreshScope, ObservedState } from '../model/observed.ts'
import type { StepKind, Step } from '../model/step.ts'

/**
 * The pure half of a step kind; its effect is in controller/engine/apply/effects/. A step runs in this order:
 * `recordIntent`, the effect, a new observation of `touches`, `done`, and then `recordResult` or `fail`.
 */
export interface StepRule<K extends StepKind> {
  /** The step's line in a plan. Do not reword a title: saved plans are compared by it. */
  title(step: Step<K>): string
  /** `bookkeeping` changes only the state folder; `downtime` interrupts the agent; `destructive` can lose data. */
  impact?(step: Step<K>): 'bookkeeping' | 'downtime' | 'destructive' | undefined
  /** What to observe again after the effect. */
  touches: RefreshScope[]
  /** Returns the record to store before the effect, so that a run after a crash knows what was attempted. */
  recordIntent?(step: Step<K>, record: SandboxRecord, view: ObservedState, target: Target): SandboxRecord
  /** Returns the record to store once the step has succeeded. */
  recordResult?(step: Step<K>, record: SandboxRecord, view: ObservedState, target: Target): SandboxRecord
  /** Returns the record to store after a failure. `record` includes the intent; `view` was observed before the step. */
  fail?(step: Step<K>, record: SandboxRecord, view: ObservedState, why: Problem): SandboxRecord
  /** The expected changes to the observed state. While planning, later reconcilers see them. */
  predict?(step: Step<K>, view: ObservedState, target: Target): Partial<ObservedState>
  /** Whether the observed state shows the step's result. Must be false if the part that it reads is unknown. */
  done?(step: Step<K>, view: ObservedState, target: Target): boolean
  /** Whether the step revealed something that `rest`, the remaining steps, did not account for. */
  needsReplan?(step: Step<K>, view: ObservedState, target: Target, rest: Step[]): boolean
  /** The steps that clean up after this step failed, given the state observed after the failure. */
  undo?(step: Step<K>, after: ObservedState): Step[]
}

export type Rules<K extends StepKind> = { [P in K]: StepRule<P> }
