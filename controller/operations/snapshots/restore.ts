import { resolve } from 'node:path'
import { err, ok, okAsync, safeTry } from 'neverthrow'
import type { PlanFlags } from '../../../reconcilers/concerns/reconciler.ts'
import { planWithoutSpec } from '../../../reconcilers/planner/plan-stored.ts'
import { problem } from '../../../reconcilers/model/problem.ts'
import { type ApplyResult, reconcileSandbox } from '../../engine/apply/reconcile.ts'
import type { AsyncResult } from '../../util/result.ts'
import { openSandbox, type SandboxHandle } from '../registered.ts'
import { find } from './list.ts'
import type { Caller, FullReport } from '../caller.ts'
import { type ApplyDocument, applyReport } from '../documents/applied.ts'

export interface RestoreRequest {
  /** The default is the latest snapshot. */
  id?: string
  /** Another sandbox, whose snapshot is used. */
  source?: string
  /** A snapshot file, in place of `id` and `source`. */
  from?: string
}

export interface RestoreReport extends FullReport<ApplyDocument> {
  outcome: ApplyResult
}

/** Replaces the agent's home with a snapshot once the caller confirms. The current home is saved first. */
export const restoreSnapshot = (caller: Caller, name: string, options: RestoreRequest): AsyncResult<RestoreReport> =>
  safeTry(async function* () {
    const { id } = options
    if (options.from && (id ?? options.source)) return err(problem('usage', '--from takes neither an id nor --source'))
    const sandbox = yield* openSandbox(caller, name)
    const file = options.from
      ? resolve(options.from)
      : (yield* find(caller, options.source ?? name, id ?? 'latest')).file
    yield* sandbox.context.deps.archives
      .verify(file, sandbox.target.desired)
      .mapErr((why) => ({ ...why, next: 'Nothing was changed.' }))
    return runRestore(caller, sandbox, file, { restore: file })
  })

/** Asks the caller about `what`, and then applies the plan that `flags` call for. */
export const runRestore = (
  caller: Caller,
  { context, subject }: SandboxHandle,
  what: string,
  flags: Pick<PlanFlags, 'restore' | 'restoreBackup'>,
): AsyncResult<RestoreReport> =>
  safeTry(async function* () {
    const { name } = subject
    yield* caller.confirm(
      `Replace the home of ${name}, and what lies beside it, with ${what}? What is there now is saved first.`,
    )
    const outcome = await reconcileSandbox(context, {
      subject,
      mode: flags,
      plan: (view, mode) => okAsync(planWithoutSpec(name, view, mode)),
    })
    const report = { ...applyReport([outcome]), outcome }
    const restored = outcome.ran.some(({ step }) => step.kind === 'snapshot.restore')
    return ok(
      restored
        ? report
        : { ...report, problems: [...report.problems, problem('restore.refused', 'nothing was restored')] },
    )
  })
