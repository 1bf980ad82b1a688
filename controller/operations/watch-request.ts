import { okAsync } from 'neverthrow'
import type { PlanFlags } from '../../reconcilers/concerns/reconciler.ts'
import { emptyPlan } from '../../reconcilers/planner/pipeline.ts'
import { planLostForwards, planWithoutSpec } from '../../reconcilers/planner/plan-stored.ts'
import type { ReconcileRequest } from '../engine/apply/reconcile.ts'
import { destroyRequest, PRUNING } from '../engine/destroy.ts'
import { requestFor } from '../engine/fleet-run.ts'
import { locationsInUse } from '../engine/locations.ts'
import type { RunContext } from '../engine/context.ts'
import type { DesiredSet } from './desired-set.ts'

interface Occasion {
  mode: PlanFlags
  /** Which other sandboxes the watcher looks after. */
  isKept(name: string): boolean
  tunnelHasEnded: boolean
  /** The last pass saw the agent run. */
  wasRunning: boolean
}

/** What one pass of the watcher does for a sandbox. */
export function watchRequest(
  context: RunContext,
  intent: DesiredSet,
  name: string,
  { mode, isKept, tunnelHasEnded, wasRunning }: Occasion,
): ReconcileRequest {
  const { resolvedSpecs, secrets, records } = intent
  const resolvedSpec = resolvedSpecs.get(name)
  const all = [...resolvedSpecs.values()]
  const subject = { name, desired: resolvedSpec?.desired, locations: locationsInUse(records, all), secrets }
  if (intent.removed.includes(name)) return { ...destroyRequest(subject, PRUNING), mode }
  if (!resolvedSpec) return { subject, mode, plan: (view, current) => okAsync(planWithoutSpec(name, view, current)) }

  // A dry run shows all drift, whoever's turn it is.
  const rollout = mode.dryRun ? undefined : intent.rollout
  const selected = all.filter(({ desired }) => isKept(desired.name) || desired.name === name)
  const job = requestFor(
    context,
    { selected, others: all.filter((each) => !selected.includes(each)), secrets, mode, rollout },
    resolvedSpec,
    { ...subject, lifecycle: resolvedSpec, wasRunning },
  )
  // A one-shot run may have applied a newer spec or secret while this pass waited for the lock.
  const expected = [records.get(name)?.target ?? '', resolvedSpec.revision]
  return {
    ...job,
    urgent: tunnelHasEnded ? (view) => planLostForwards(resolvedSpec, view) : undefined,
    plan: (view, ...rest) =>
      expected.includes(view.record.target) ? job.plan(view, ...rest) : okAsync(emptyPlan(name)),
  }
}
