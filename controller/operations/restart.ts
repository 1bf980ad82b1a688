import { okAsync } from 'neverthrow'
import type { PlanFlags } from '../../reconcilers/concerns/reconciler.ts'
import { emptyPlan, type Plan } from '../../reconcilers/planner/pipeline.ts'
import { planWithoutSpec } from '../../reconcilers/planner/plan-stored.ts'
import type { ObservedState } from '../../reconcilers/model/observed.ts'
import { reconcileSandbox } from '../engine/apply/reconcile.ts'
import { mustBeReady, openSandbox } from './registered.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Caller, FullReport } from './caller.ts'
import { type ApplyDocument, applyReport } from './documents/applied.ts'

/** Restarts the agent from its last applied spec, and keeps its sandbox. */
export const restart = (caller: Caller, name: string): AsyncResult<FullReport<ApplyDocument>> =>
  openSandbox(caller, name)
    .map(({ context, subject }) =>
      reconcileSandbox(context, {
        subject,
        mode: { restart: true },
        plan: (view, mode) => okAsync(planRestart(name, view, mode)),
      }),
    )
    .map((outcome) => applyReport([outcome]))

function planRestart(name: string, view: ObservedState, mode: PlanFlags): Plan {
  return mustBeReady(name)(view).match(
    () => planWithoutSpec(name, view, mode),
    (why) => emptyPlan(name, why),
  )
}
