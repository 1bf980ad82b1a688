// One pass over a fleet: observe and plan everything, then apply sandbox by sandbox.
import { availableParallelism } from 'node:os'
import { ok, ResultAsync } from 'neverthrow'
import pLimit from 'p-limit'
import { type Allocation, type Claim, formerClaims, settledPorts } from '../../reconcilers/fleet/allocate.ts'
import type { PlanFlags } from '../../reconcilers/concerns/reconciler.ts'
import type { ResolvedSpec } from '../../reconcilers/model/desired.ts'
import { allocateFleet, type Fleet, haltingSandbox } from '../../reconcilers/fleet/fleet.ts'
import { isAdmitted } from '../../reconcilers/fleet/rollout.ts'
import { rolloutRevision } from '../../reconcilers/fleet/rollout-members.ts'
import { emptyPlan, type Plan } from '../../reconcilers/planner/pipeline.ts'
import { planSandbox } from '../../reconcilers/planner/plan.ts'
import { isError } from '../../reconcilers/model/problem.ts'
import type { Records } from '../../reconcilers/model/record.ts'
import { afterRename, declaredName } from '../../reconcilers/model/rename.ts'
import { mapObservation } from '../../reconcilers/model/observation.ts'
import type { ObservedState } from '../../reconcilers/model/observed.ts'
import { reconcileSandbox, type ReconcileRequest, type ApplyResult, untouched } from './apply/reconcile.ts'
import { observationLimit } from '../util/limiter.ts'
import type { AsyncResult } from '../util/result.ts'
import { observe } from './observe/observe.ts'
import type { SandboxRef, SecretValues, RunContext } from './context.ts'
import { portUsage } from './observe/port-usage.ts'
import { createHostCache } from './observe/host-cache.ts'
import { locationsInUse } from './locations.ts'
import type { RolloutScope } from './rollout.ts'
import { readRollout } from '../state/rollout.ts'

export interface FleetRun extends Fleet {
  secrets: SecretValues
  mode: PlanFlags
  /** The ports in the backups of the sandboxes that are still to be created. */
  formerPorts?: Claim[]
  rollout?: RolloutScope
}

export interface SandboxPlan {
  resolvedSpec: ResolvedSpec
  subject: SandboxRef
  plan: Plan
  view?: ObservedState
}

/** Mostly waiting, so far more than the cores. What keeps a core busy is bounded by the context's limiters. */
const IN_FLIGHT = availableParallelism() * 16

/** Observes and plans each selected sandbox, and writes nothing. One that cannot be observed gets an empty plan. */
export function planFleet(context: RunContext, pass: FleetRun): AsyncResult<SandboxPlan[]> {
  const from = createHostCache(context.deps)
  const limit = observationLimit()
  const selectedLocations = locationsInUse(new Map(), pass.selected)
  // These lists take several calls, and can come while the ports are observed.
  for (const place of selectedLocations)
    void from.records().andThen(() => ResultAsync.combine([from.sandboxes(place), from.containers(place)]))
  return portUsage(context.deps, from, selectedLocations).map(async ({ records, claims }) => {
    const mode = { ...pass.mode, haltedBy: haltingSandbox(pass, records) }
    const locations = locationsInUse(records, [...pass.selected, ...pass.others])
    const observed = await Promise.all(
      pass.selected.map(async (resolvedSpec) => {
        const { desired } = resolvedSpec
        const about = { lifecycle: resolvedSpec, recover: mode.recover }
        const subject = { name: desired.name, desired, ...about, locations, secrets: pass.secrets }
        return { resolvedSpec, subject, seen: await limit(() => observe(context, subject, from)) }
      }),
    )
    const awaitsTurn = await turnsOf(context, pass)
    const former = observed.flatMap(({ resolvedSpec, seen }) => formerClaims(resolvedSpec, seen.unwrapOr(undefined)))
    const allocation = allocateFleet(
      pass,
      records,
      mapObservation(claims, (known) => [...known, ...former]),
    )
    return observed.map(({ resolvedSpec, subject, seen }) =>
      seen.match<SandboxPlan>(
        (view) => ({
          resolvedSpec,
          subject,
          view,
          plan: planSandbox(resolvedSpec, allocation(subject.name), view, {
            ...mode,
            awaitsTurn: awaitsTurn(resolvedSpec),
          }),
        }),
        (why) => ({ resolvedSpec, subject, plan: emptyPlan(subject.name, why) }),
      ),
    )
  })
}

/** Tells which sandboxes the rollout has not come to. While its state cannot be read, that is all of them. */
async function turnsOf({ deps }: RunContext, pass: FleetRun): Promise<(spec: ResolvedSpec) => boolean> {
  if (!pass.rollout?.settings) return () => false
  const rollout = await readRollout(deps.store.disk).unwrapOr(undefined)
  return (spec) => !isAdmitted(rollout, declaredName(spec.desired), rolloutRevision(spec))
}

/** Reconciles the sandboxes in parallel, each under its lock. A failure is in that sandbox's result, and stops no other. */
export function applyFleet(
  context: RunContext,
  pass: FleetRun,
  planned: SandboxPlan[],
  vet?: ReconcileRequest['vet'],
): Promise<ApplyResult[]> {
  const formerPorts = planned.flatMap(({ resolvedSpec, view }) => formerClaims(resolvedSpec, view))
  return pLimit(IN_FLIGHT).map(planned, (each) => applyOne(context, { ...pass, formerPorts }, each, vet))
}

async function applyOne(
  context: RunContext,
  pass: FleetRun,
  { resolvedSpec, subject, plan, view }: SandboxPlan,
  vet: ReconcileRequest['vet'],
): Promise<ApplyResult> {
  // An error is checked again under the lock, since it may only be another run's work in progress.
  if (plan.steps.length === 0 && !plan.problems.some(isError) && !view?.journal) return untouched(plan, view)
  return reconcileSandbox(context, { ...requestFor(context, pass, resolvedSpec, subject), shown: plan, vet })
}

/** The request that reconciles one sandbox to its spec. Each of its plans reads the registry and allocates ports anew. */
export function requestFor(
  context: RunContext,
  pass: FleetRun,
  resolvedSpec: ResolvedSpec,
  subject: SandboxRef,
): ReconcileRequest {
  const { name } = subject
  const planWith = async (
    current: ObservedState,
    mode: PlanFlags,
    records: Records,
    ports: Allocation,
  ): Promise<Plan> => {
    const awaitsTurn = (await turnsOf(context, pass))(resolvedSpec)
    return planSandbox(resolvedSpec, ports, current, { ...mode, haltedBy: haltingSandbox(pass, records), awaitsTurn })
  }
  const plan = (current: ObservedState, mode: PlanFlags, unbindable: number[]): AsyncResult<Plan> => {
    const settled = settledPorts(resolvedSpec.desired, current.record)
    if (settled)
      return context.deps.store.registry.read().map((records) => planWith(current, mode, records, ok(settled)))
    return portUsage(context.deps, createHostCache(context.deps, name), [resolvedSpec.desired.place]).map(
      ({ records, claims }) => {
        const found = unbindable.map((port): Claim => ({
          port,
          bound: true,
          by: 'a socket that sandkeeper cannot see',
        }))
        const allocation = allocateFleet(
          pass,
          records,
          mapObservation(claims, (known) => [
            ...known,
            ...found,
            ...formerClaims(resolvedSpec, current),
            ...(pass.formerPorts ?? []),
          ]),
        )
        return planWith(current, mode, records, allocation(name))
      },
    )
  }
  const request = { subject, mode: pass.mode, plan }
  if (!resolvedSpec.desired.renameTo) return request
  const renamed = afterRename(resolvedSpec)
  const { desired } = renamed
  const selected = pass.selected.map((each) => (each === resolvedSpec ? renamed : each))
  const successor = requestFor(context, { ...pass, selected }, renamed, { ...subject, name: desired.name, desired })
  return { ...request, successor }
}
