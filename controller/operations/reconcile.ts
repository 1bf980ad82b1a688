// Plan, reconcile and apply: the operations that bring sandboxes to their specs.
import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import type { Result } from 'neverthrow'
import pLimit from 'p-limit'
import { isError, type Problem } from '../../reconcilers/model/problem.ts'
import type { Records } from '../../reconcilers/model/record.ts'
import { declaredName } from '../../reconcilers/model/rename.ts'
import type { Rollout } from '../../reconcilers/model/rollout.ts'
import type { Plan } from '../../reconcilers/planner/pipeline.ts'
import { raiseAlarms } from '../engine/alerts.ts'
import { type ApplyResult, reconcileSandbox, type ReconcileRequest } from '../engine/apply/reconcile.ts'
import { noteCommits } from '../engine/commits.ts'
import { raiseHostAlarms } from '../engine/host-alarms.ts'
import { getPassAvailability, raiseIncidentAlarms } from '../engine/incident-alarms.ts'
import { applyInStages } from '../engine/staged-run.ts'
import { noteLoad, noteOutcomes } from '../engine/sync.ts'
import { getAlertSettings } from '../engine/webhook.ts'
import { secretReader } from '../secrets/reader.ts'
import type { Specs } from '../sources/specs/load.ts'
import { readWebhook } from '../secrets/webhook.ts'
import { type SourceRequest, specSource } from '../sources/spec-source.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Caller, Report } from './caller.ts'
import { type ApplyDocument, applyReport } from './documents/applied.ts'
import { blockedAsJson, planDocument, type PlanDocument } from './documents/steps.ts'
import { heldToPlan, type PlanFile, staleness } from './plan-file.ts'
import { type FleetPlan, type PlanOptions, prepare } from './prepare.ts'
import { checkPrune, checkStartFresh } from './selection.ts'

export interface PlanRequest extends SourceRequest, Omit<PlanOptions, 'dryRun'> {}

export interface PlanReport extends Report<PlanDocument> {
  /** Absent if the specs are invalid. */
  prepared?: FleetPlan
}

export interface ReconcileReport extends Report<ApplyDocument> {
  /** Absent if nothing was attempted. */
  run?: { plans: Plan[]; outcomes: ApplyResult[]; rollout?: Rollout }
  /** The saved plan was refused, because the specs or the sandboxes have changed. */
  stale?: boolean
}

/** Lists the steps that `reconcile` would run. It writes nothing. */
export function plan(caller: Caller, request: PlanRequest): AsyncResult<PlanReport> {
  return loadAndPlan(caller, request, true).map((prepared) => {
    if (!('context' in prepared)) return prepared
    return {
      prepared,
      // Built on demand, since it is large for a large fleet and text output does not use it.
      get json() {
        return planDocument(prepared.plans, prepared.staged.rollout)
      },
      problems: [
        ...prepared.problems,
        ...prepared.plans.flatMap(({ problems }) => problems),
        ...prepared.staged.problems,
      ],
    }
  })
}

/** Plans and applies. A sandbox that fails is reported in `problems`, and does not stop the others. */
export function reconcile(caller: Caller, request: PlanRequest): AsyncResult<ReconcileReport> {
  return loadAndPlan(caller, request, false).map((prepared) =>
    'context' in prepared ? applyPlans(caller, prepared) : prepared,
  )
}

/** Plans again, and applies only if the result equals the saved plan. */
export function apply(caller: Caller, saved: PlanFile): AsyncResult<ReconcileReport> {
  // A later CI job has its own checkout. From any other folder, the specs are where they were.
  const paths = saved.paths.every((path) => existsSync(path))
    ? saved.paths
    : saved.paths.map((path) => resolve(saved.folder, path))
  return loadAndPlan(caller, { ...saved.options, paths }, false).map(async (prepared): Promise<ReconcileReport> => {
    if (!('context' in prepared)) return prepared
    const moved = staleness(saved, prepared)
    if (moved.length === 0) return applyPlans(caller, prepared, (each) => heldToPlan(saved, each))
    const causes = [...prepared.problems, ...prepared.plans.flatMap(({ problems }) => problems)].filter(isError)
    return { stale: true, problems: [...moved, ...causes] }
  })
}

function loadAndPlan(caller: Caller, request: PlanRequest, dryRun: boolean): ReturnType<typeof prepare> {
  return checkPrune(request)
    .andThen(() => checkStartFresh(request))
    .asyncAndThen(() => specSource(caller, request, { writes: !dryRun }))
    .map(async (source) => ({ specs: await source.load(), label: source.label }))
    .andThen(({ specs, label }) =>
      prepare(caller, specs, label, { ...request, dryRun }).map(async (prepared) =>
        dryRun || 'context' in prepared ? prepared : refused(caller, specs, prepared.problems),
      ),
    )
}

/** Records that the specs do not load, where that holds up sandboxes which exist. */
async function refused(caller: Caller, specs: Specs, problems: Problem[]): Promise<{ problems: Problem[] }> {
  const deps = caller.newDeps()
  const records = await deps.store.registry.read().unwrapOr<Records>(new Map())
  if (![...records.values()].some(({ source }) => specs.sources.includes(source.id))) return { problems }
  const noted = await noteLoad(deps, specs, problems)
  // Without a Host that can be read, the alert is left to a run that knows the webhook.
  const { url } = await readWebhook(secretReader(caller.env, { signal: caller.signal }), specs.host)
  const raised = url ? [await raiseHostAlarms(deps, getAlertSettings(specs, url))] : []
  return { problems: [...problems, ...warningsOf(noted, ...raised)] }
}

/** A failure to record or to tell does not fail the run. */
function warningsOf(...results: Result<unknown, Problem>[]): Problem[] {
  return results.flatMap((each) => (each.isErr() ? { ...each.error, severity: 'warning' as const } : []))
}

async function applyPlans(
  caller: Caller,
  prepared: FleetPlan,
  vet?: ReconcileRequest['vet'],
): Promise<ReconcileReport> {
  const { context, specs, pass, planned, pruning, plans } = prepared
  const { deps } = context
  caller.progress.planned?.(plans, prepared.staged.rollout)
  const unresolved = plans.flatMap(({ name, problems }) => (pass.rollout?.unreadable?.includes(name) ? problems : []))
  const loaded = await noteLoad(deps, specs, [...prepared.problems, ...unresolved])
  const webhook = await readWebhook(prepared.reader, specs.host)
  const alerts = getAlertSettings(specs, webhook.url)
  const tell = async (): Promise<Problem[]> =>
    webhook.isUnreadable ? [] : warningsOf(await raiseHostAlarms(deps, alerts))
  const staged = await applyInStages(context, pass, planned, { vet, advanced: pass.rollout?.settings && tell })
  const outcomes = [
    ...staged.outcomes,
    ...(await pLimit(2).map(pruning, (job) => reconcileSandbox(context, { ...job, vet }))),
  ]

  await noteCommits(context.deps.store, pass.selected, outcomes)
  const noted = await noteOutcomes(deps, pass.selected, outcomes)
  const alarms = webhook.isUnreadable
    ? []
    : await pLimit(4).map(outcomes, async ({ name }) => raiseAlarms(context.deps, name, alerts))
  const specsByName = new Map(pass.selected.map((spec) => [declaredName(spec.desired), spec]))
  const availability = outcomes.flatMap((outcome) => {
    const found = getPassAvailability(outcome, specsByName.get(outcome.name))
    return found ? [[outcome.name, found] as const] : []
  })
  const incidents = webhook.isUnreadable ? [] : [await raiseIncidentAlarms(deps, alerts, new Map(availability))]

  const { json, problems } = applyReport(outcomes)
  const unplanned = plans
    .filter(({ name, target }) => outcomes.every((outcome) => ![name, target?.desired.renameTo].includes(outcome.name)))
    .flatMap((each) => each.problems)
  return {
    run: { plans, outcomes, rollout: prepared.staged.rollout },
    json: { ...json, steps: [...plans.flatMap(blockedAsJson), ...json.steps] },
    problems: [
      ...prepared.problems,
      ...unplanned,
      ...problems,
      ...staged.problems,
      ...webhook.problems,
      ...warningsOf(loaded, noted, ...incidents),
      ...(await tell()),
      ...alarms.flatMap((each) => (each.isErr() ? each.error : [])),
    ],
  }
}
