import { acceptance } from '../concerns/acceptance.ts'
import { backupSettings } from '../concerns/backups.ts'
import { beginHandover, claim, handOver } from '../concerns/handover.ts'
import type { PlanFlags } from '../concerns/reconciler.ts'
import { confirmAbsent } from '../concerns/sandbox.ts'
import { lifecycleOf, type ResolvedSpec } from '../model/desired.ts'
import { isBroken, isMissing, type ObservedState } from '../model/observed.ts'
import { type Problem, warning } from '../model/problem.ts'
import { lastAppliedTarget } from './fallback.ts'
import { emptyPlan, finish, type Plan, runReconcilers } from './pipeline.ts'
import { planStored } from './plan-stored.ts'

/** A sandbox whose spec names another host is stopped, and keeps its data and its ports. With a repository, it is handed over. */
export function planDeparture(resolvedSpec: ResolvedSpec, view: ObservedState, mode: PlanFlags): Plan {
  const { name } = resolvedSpec.desired
  const stored = lastAppliedTarget(view)
  const target = stored && { ...stored, ...lifecycleOf(resolvedSpec) }
  const moved = movedAway(resolvedSpec, view)
  if (!target || (view.sandbox.is !== 'absent' && !isBroken(view))) {
    const plan = planStored(name, view, mode, lifecycleOf(resolvedSpec))
    return finish(name, { ...plan, problems: [moved, ...plan.problems] })
  }
  const absence = view.sandbox.is === 'absent' ? confirmAbsent(view) : undefined
  if (absence?.isErr()) return emptyPlan(name, absence.error)
  // What is gone or broken has nothing left to stop, and is not made anew.
  const accepting = [acceptance, backupSettings, ...(target.desired.adopt ? [] : [beginHandover])]
  const accepted = runReconcilers(target, view, mode, accepting).unwrapOr({ steps: [] })
  return runReconcilers(target, view, mode, [...accepting, claim, handOver]).match(
    (plan) => finish(name, { ...plan, problems: [moved, ...(plan.problems ?? [])] }),
    (why) => finish(name, { ...accepted, problems: target.backup ? [moved, why] : [moved] }),
  )
}

function movedAway({ desired: { name }, movedTo, backup }: ResolvedSpec, view: ObservedState): Problem {
  const isLost = backup && isMissing(view) && view.record.lastBackup?.occasion !== 'move'
  const next = isLost
    ? `There is nothing here to hand over. Run on that host: sandkeeper reconcile --recover -n ${name}`
    : `Once its data is on that host, run here: sandkeeper destroy ${name}`
  return warning('sandbox.moved', `the spec names host ${movedTo}, so this host only keeps the sandbox's data`, next)
}
