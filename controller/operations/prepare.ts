// From loaded specs to the plans of one run.
import { err, ok, safeTry } from 'neverthrow'
import pLimit from 'p-limit'
import { emptyPlan, type Plan } from '../../reconcilers/planner/pipeline.ts'
import { isError, type Problem } from '../../reconcilers/model/problem.ts'
import { declaredName } from '../../reconcilers/model/rename.ts'
import type { ReconcileRequest } from '../engine/apply/reconcile.ts'
import type { AsyncResult } from '../util/result.ts'
import { destroyRequest, PRUNING } from '../engine/destroy.ts'
import { observe } from '../engine/observe/observe.ts'
import { type FleetRun, type SandboxPlan, planFleet } from '../engine/fleet-run.ts'
import { openContext, type RunContext } from '../engine/context.ts'
import type { SecretReader } from '../secrets/reader.ts'
import type { Specs } from '../sources/specs/load.ts'
import { prunable, removedSandboxes } from '../sources/specs/removed.ts'
import { resolveSpecs } from '../engine/resolve.ts'
import { rolloutScope } from '../engine/rollout.ts'
import { planStages, type StagedRun } from '../engine/staged-run.ts'
import type { Caller } from './caller.ts'
import { refsOf } from './registered.ts'
import { isSelective, select, type Selection } from './selection.ts'
import { noSpecs } from '../sources/spec-source.ts'

export interface PlanOptions extends Selection {
  dryRun?: boolean
  takeOver?: boolean
  allowReplace?: boolean
  /** Create the sandboxes that this host lacks from their backups or snapshots. */
  recover?: boolean
  /** Pass over the backups of the selected sandboxes. */
  startFresh?: boolean
  prune?: boolean
}

export interface FleetPlan {
  context: RunContext
  specs: Specs
  pass: FleetRun
  /** For the Host's secrets. */
  reader: SecretReader
  planned: SandboxPlan[]
  pruning: ReconcileRequest[]
  /** Every plan to show, in order. */
  plans: Plan[]
  /** The stages of the deferred changes. */
  staged: StagedRun
  /** The problems that belong to no plan. */
  problems: Problem[]
}

/** Observes and plans. Specs with an error give a report instead, and nothing is looked at. */
export function prepare(
  caller: Caller,
  specs: Specs,
  label: string,
  options: PlanOptions,
): AsyncResult<FleetPlan | { problems: Problem[] }> {
  const { dryRun, takeOver, allowReplace, recover, startFresh } = options
  return safeTry<FleetPlan | { problems: Problem[] }, Problem>(async function* () {
    if (specs.problems.some(isError)) return ok({ problems: [...specs.sourceProblems, ...specs.problems] })
    const deps = caller.newDeps()
    const records = yield* deps.store.registry.read()
    const removed = removedSandboxes(specs, records)
    if (removed.some(isError)) return ok({ problems: [...specs.problems, ...removed] })
    if (specs.found.length + removed.length === 0) return err(noSpecs(label))
    const leaving = specs.elsewhere.flatMap(({ name }) =>
      records.has(name) ? { name, labels: records.get(name)?.labels ?? {} } : [],
    )
    const chosen = yield* select([...specs.sandboxes, ...leaving], options)
    const doomed = options.prune ? yield* prunable(specs, removed, records) : []

    const context = yield* openContext(deps, { writes: !dryRun, reporter: caller.progress, signal: caller.signal })
    const {
      resolvedSpecs,
      secrets,
      reader,
      problems: resolving,
    } = yield* resolveSpecs(context, specs, caller.env, { dryRun })
    const selected = resolvedSpecs.filter(({ desired }) => chosen.has(declaredName(desired)))
    const others = resolvedSpecs.filter(({ desired }) => !chosen.has(declaredName(desired)))
    const mode = { dryRun, takeOver, allowReplace, recover, startFresh }
    const namesIn = (found: Problem[]): string[] => found.flatMap(({ sandbox }) => sandbox ?? [])
    const rollout = rolloutScope(specs, {
      removed: namesIn(removed.filter(({ code }) => code === 'spec.removed')),
      unreadable: namesIn(resolving.filter(isError)),
    })
    const pass = { selected, others, secrets, mode, rollout }
    const planned = yield* planFleet(context, pass)
    const staged = await planStages(context, pass, planned)

    const subject = refsOf(records)
    const pruning = await pLimit(4).map(doomed, async (name): Promise<ReconcileRequest> => {
      const job = destroyRequest(subject(name), PRUNING)
      const shown = await observe(context, job.subject).andThen((view) => job.plan(view, {}, []))
      return { ...job, shown: shown.isOk() ? shown.value : emptyPlan(name, shown.error) }
    })
    const own = resolving.filter(({ sandbox = '' }) => chosen.has(sandbox))
    const reported = isSelective(options) ? [] : removed.filter(({ sandbox = '' }) => !doomed.includes(sandbox))
    const plans = [
      ...planned.map(({ plan }) => plan),
      ...own.filter(isError).map((why) => emptyPlan(why.sandbox ?? '', why)),
      ...pruning.flatMap(({ shown }) => shown ?? []),
    ]
    if (planned.some(({ plan, view }) => view?.capabilities.isolates === false && plan.steps.length > 0)) {
      caller.progress.notIsolated?.(
        'The local runtime does not isolate: agents run as you, and can read their secrets.',
      )
    }
    const problems = [...specs.sourceProblems, ...specs.problems, ...own.filter((each) => !isError(each)), ...reported]
    return ok({ context, specs, pass, reader, planned, pruning, plans, staged, problems })
  })
}
