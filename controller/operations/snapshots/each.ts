// What `snapshot create` and `backup create` share: one capture of each chosen sandbox.
import { err, ok, okAsync, type Result, safeTry } from 'neverthrow'
import pLimit from 'p-limit'
import type { ObservedState } from '../../../reconcilers/model/observed.ts'
import { problem, type Problem } from '../../../reconcilers/model/problem.ts'
import type { Step } from '../../../reconcilers/model/step.ts'
import { lastAppliedTarget } from '../../../reconcilers/planner/fallback.ts'
import { emptyPlan, type Plan } from '../../../reconcilers/planner/pipeline.ts'
import { planRecovery } from '../../../reconcilers/planner/recovery.ts'
import { type ApplyResult, reconcileSandbox } from '../../engine/apply/reconcile.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Caller } from '../caller.ts'
import { openRegistry, refsOf } from '../registered.ts'
import { selectRegistered } from '../selection.ts'

/** Either `name` or `all`. */
export interface CreateRequest {
  name?: string[]
  all?: boolean
}

type StepsFor = (view: ObservedState) => Result<Step[], Problem>

/** A sandbox is saved once a step of this `kind` has succeeded. One that is missed does not stop the others. */
export const captureEach = (
  caller: Caller,
  { name: names = [], all }: CreateRequest,
  kind: Step['kind'],
  stepsFor: StepsFor,
): AsyncResult<{ outcomes: ApplyResult[]; saved: ApplyResult[]; missed: string[] }> =>
  safeTry(async function* () {
    if (names.length > 0 === Boolean(all)) return err(problem('usage', 'name the sandboxes, or give --all'))
    const { context, records } = yield* openRegistry(caller)
    const chosen = yield* selectRegistered(records, { name: names })
    const subject = refsOf(records)
    const outcomes = await pLimit(2).map(chosen, (name) =>
      reconcileSandbox(context, {
        subject: subject(name),
        mode: {},
        once: true,
        plan: (view) => okAsync(planCapture(name, view, stepsFor)),
      }),
    )
    const saved = outcomes.filter(({ ran }) => ran.some(({ step, failed }) => step.kind === kind && !failed))
    return ok({ outcomes, saved, missed: outcomes.filter((each) => !saved.includes(each)).map(({ name }) => name) })
  })

function planCapture(name: string, view: ObservedState, stepsFor: StepsFor): Plan {
  const recovery = planRecovery(name, view)
  if (recovery?.purpose === 'undo') return recovery
  if (recovery)
    return emptyPlan(
      name,
      problem('sandbox.not-ready', 'it is being destroyed', `Finish that with: sandkeeper destroy ${name}`),
    )
  return stepsFor(view).match<Plan>(
    (steps) => ({ name, purpose: 'converge', target: lastAppliedTarget(view), steps, problems: [] }),
    (why) => emptyPlan(name, why),
  )
}
