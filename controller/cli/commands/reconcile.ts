import { errAsync, ok, ResultAsync, safeTry } from 'neverthrow'
import { isError, problem, type Problem } from '../../../reconcilers/model/problem.ts'
import { planFileOf, savePlan } from '../../operations/plan-file.ts'
import { plan, reconcile as reconcileSpecs } from '../../operations/reconcile.ts'
import { callerOf } from '../caller.ts'
import { hasChanges, renderChanges, renderPlan, summaryOf } from '../output/plan.ts'
import { renderRun, runProgress } from '../output/run.ts'
import { noColors, stdoutColors } from '../output/terminal.ts'
import type { CommandResult, Handler } from '../verb.ts'
import type { WatchFlags } from './watch.ts'

interface Options extends WatchFlags {
  allowReplace?: boolean
  recover?: boolean
  startFresh?: boolean
  detailedExitcode?: boolean
  out?: string
  watch?: boolean
}

export const reconcile: Handler<Options> = (paths, options) => {
  const misuse = misuseOf(options)
  if (misuse) return errAsync(problem('usage', misuse))
  if (options.watch)
    return ResultAsync.fromSafePromise(import('./watch.ts')).andThen(({ watch }) => watch(paths, options))

  const caller = callerOf(options, runProgress(options))
  const request = { ...options, paths }
  if (!options.dryRun) return reconcileSpecs(caller, request).map(renderRun)

  return safeTry<CommandResult, Problem>(async function* () {
    const report = yield* plan(caller, request)
    const { prepared, problems } = report
    if (!prepared) return ok({ problems })
    if (options.out) yield* savePlan(options.out, planFileOf(prepared, request))
    const [plans, rollout] = [prepared.plans, prepared.staged.rollout]
    return ok({
      get json() {
        return report.json
      },
      get text() {
        return renderPlan(plans, stdoutColors, rollout)
      },
      get review() {
        return { summary: summaryOf(plans, rollout), diff: renderChanges(plans, noColors, rollout) }
      },
      problems,
      exitCode: options.detailedExitcode && plans.some(hasChanges) && !problems.some(isError) ? 2 : undefined,
    })
  })
}

reconcile.blank = { steps: [] }
reconcile.isReviewed = true

function misuseOf(options: Options): string | undefined {
  const { watch, dryRun, detailedExitcode, allowReplace, listen, resync, logFormat, out, poll } = options
  if (detailedExitcode && (!dryRun || watch)) return '--detailed-exitcode needs --dry-run, without --watch'
  if (out && (!dryRun || watch)) return '--out needs --dry-run, without --watch'
  if (poll && !(watch && options.git)) return '--poll needs --watch and --git'
  if (!watch && (listen ?? resync ?? logFormat)) return '--listen, --resync and --log-format need --watch'
  if (watch && allowReplace) return '--allow-replace is for one run; for a watcher, set replace in the spec'
  if (watch && (options.recover ?? options.startFresh))
    return '--recover and --start-fresh are for one run, without --watch'
  return undefined
}
