import { ok, safeTry } from 'neverthrow'
import type { Plan } from '../../../reconcilers/planner/pipeline.ts'
import { planForwards, planStored } from '../../../reconcilers/planner/plan-stored.ts'
import { failedSpec } from '../../../reconcilers/planner/plan.ts'
import { isError, problem, type Problem, warning } from '../../../reconcilers/model/problem.ts'
import { planRecovery } from '../../../reconcilers/planner/recovery.ts'
import { chooseRollback, chooseUndo, type Revert } from '../../../reconcilers/planner/rollback.ts'
import { titleOf } from '../../../reconcilers/steps/rules.ts'
import type { ObservedState } from '../../../reconcilers/model/observed.ts'
import type { AsyncResult } from '../../util/result.ts'
import { observe, refresh } from '../observe/observe.ts'
import type { SandboxRef, RunContext, StepResult } from '../context.ts'
import { execute, type Execution } from './execute.ts'

/** A rollback step can reveal more changes, so a rollback may take several plans. */
const ROUNDS = 4

interface RolledBack {
  ran: StepResult[]
  view: ObservedState
  problems: Problem[]
}

type Run = (plan: Plan, rollback: boolean) => Promise<Problem | undefined>

const incomplete = (why: string): Problem =>
  problem('rollback.incomplete', `the rollback is incomplete: ${why}`, 'The next run continues the rollback.')

/** Undoes the failed step, and then returns to the last spec that worked. The caller holds the sandbox's lock. */
export function rollBack(
  context: RunContext,
  subject: SandboxRef,
  plan: Plan,
  failed: Required<Execution>,
): AsyncResult<RolledBack> {
  const { name, steps, purpose } = plan
  const { at, step, problem: cause } = failed.failure
  const files = context.deps.store.of(name)
  const end: RolledBack = {
    ran: [],
    view: failed.view,
    problems: [{ ...cause, message: `could not ${titleOf(step)}: ${cause.message}` }],
  }
  const ending = (...problems: Problem[]): RolledBack => ({ ...end, problems: [...end.problems, ...problems] })
  const run: Run = async (back, rollback) => {
    const why = rollback ? 'rolling back' : 'reconciling the forwards despite the failure'
    if (back.steps.length > 0) context.reporter.replanned?.(back, why)
    const execution = await execute(context, subject, back, end.view, { rollback })
    end.ran.push(...execution.ran)
    end.view = execution.view
    return execution.failure?.problem
  }

  return safeTry(async function* () {
    const first = chooseUndo(plan, failed.failure, failed.view.revisions.applied?.place)
    if (first.kind === 'interrupted') return ok({ ...end, problems: [cause] })
    if (first.kind === 'incomplete') return ok(ending(incomplete(cause.message)))
    if (first.kind === 'none') return ok(end)
    const { journal, target } = first
    if (journal === 'undo') yield* files.writeJournal({ purpose: 'undo', steps, at })
    else if (journal === 'close') yield* files.closeJournal()

    end.view = yield* observe(context, subject)
    const undo = planRecovery(name, end.view)
    const stuck = undo && ((await run(undo, true)) ?? undo.problems[0])
    if (stuck) return ok(ending(incomplete(stuck.message)))

    const attempted = failed.ran.map((each) => each.step)
    const choice = chooseRollback({ purpose, target }, failed.failure, attempted, end.view)
    if (choice.kind === 'unstoppable') {
      return ok(ending(incomplete('the container still runs, and OpenShell cannot stop a sandbox in Error')))
    }
    const verdict = 'failed' in choice ? choice.failed : undefined
    if (verdict) yield* context.deps.store.registry.update(name, (record) => record && { ...record, failed: verdict })
    if (choice.kind === 'revert') {
      const outcome = yield* revert(context, subject, choice, end, run)
      if (outcome.code === 'rollback.incomplete') return ok(ending(outcome))
      end.problems.push(outcome)
    } else if (choice.kind === 'cancel-restore') await run(planStored(name, end.view, { rollback: true }), true)
    else if (choice.kind === 'forwards') await run(planForwards(target, end.view), false)
    if (verdict?.kept) {
      end.view = yield* refresh(context, subject, end.view, [])
      end.problems.push(failedSpec(verdict))
    }
    if (end.view.sandbox.is !== 'unknown') yield* files.closeJournal()
    return ok(end)
  })
}

/** Plans and applies the last applied spec, updating `end`. Returns the problem that reports the outcome. */
function revert(
  context: RunContext,
  subject: SandboxRef,
  { failed, reapply }: Revert,
  end: RolledBack,
  run: Run,
): AsyncResult<Problem> {
  const { name } = subject
  return safeTry(async function* () {
    for (let round = 0; reapply && round < ROUNDS; round++) {
      end.view = yield* refresh(context, subject, end.view, ['files'])
      const plan = planStored(name, end.view, { rollback: true })
      const failure = plan.steps.length > 0 ? await run(plan, true) : plan.problems.find(isError)
      if (failure) return ok(incomplete(failure.message))
      if (plan.steps.length === 0) break
    }
    return ok(
      failed ? failedSpec(failed) : warning('spec.rolled-back', 'the sandbox is back at the last spec that worked'),
    )
  })
}
