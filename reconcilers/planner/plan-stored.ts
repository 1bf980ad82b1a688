// Plans that go by the registry alone: for a rollback, a refused spec, and the commands that read no specs.
import { forwards } from '../concerns/forwards.ts'
import { standDown } from '../concerns/handover.ts'
import type { PlanFlags } from '../concerns/reconciler.ts'
import type { Target, Lifecycle, ResolvedSpec } from '../model/desired.ts'
import { lastAppliedTarget } from './fallback.ts'
import { finish, runReconcilers, emptyPlan, type Plan } from './pipeline.ts'
import { problem, type Problem, warning } from '../model/problem.ts'
import { planRecovery } from './recovery.ts'
import { isReachable, isReady, type ObservedState } from '../model/observed.ts'

/** For a sandbox whose spec cannot be read just now, and for the commands that read none. */
export function planWithoutSpec(name: string, view: ObservedState, mode: PlanFlags): Plan {
  const { paused } = view.record
  if (!paused.spec && !paused.operator) return planRecovery(name, view) ?? planStored(name, view, mode)
  return emptyPlan(name, {
    ...pausedProblem(name, paused.spec),
    ...((mode.restart ?? mode.restore) && { severity: 'error' }),
  })
}

/** Plans from the registry alone. If even that is refused, the forwards are still a layer of their own. */
export function planStored(name: string, view: ObservedState, mode: PlanFlags, current?: Lifecycle): Plan {
  const stored = lastAppliedTarget(view)
  if (!stored?.ports.api) return emptyPlan(name)
  const target = { ...stored, ...current }
  // A spec that never worked is not worth creating a sandbox for.
  if (!view.record.applied && view.sandbox.is !== 'present') return emptyPlan(name)
  if (target.desired.adopt && (mode.restart || mode.restore)) {
    return emptyPlan(
      name,
      problem('adopt.supervised', 'the sandbox is adopted, so its own supervisor manages its agent and its files'),
    )
  }

  const planned = runReconcilers(target, view, mode)
  if (planned.isOk()) return finish(name, planned.value)
  const { blocked, stall, holds, ...refusal } = planned.error
  const { code, message } = refusal
  const { steps, problems } = holds ? planStandingDown(target, view) : planForwards(target, view)
  if (stall && view.record.stalled?.code !== code) steps.unshift({ kind: 'heal.stall', code, message, reason: message })
  return finish(name, { target, steps, blocked, problems: [refusal, ...problems] })
}

const planStandingDown = (target: Target, view: ObservedState): Plan =>
  finish(target.desired.name, runReconcilers(target, view, {}, [standDown]).unwrapOr({ steps: [] }))

/** Plans only the forwards. The plan is empty unless the sandbox is up and the target's ports are reserved. */
export function planForwards(target: Target, view: ObservedState): Plan {
  const { name } = target.desired
  const reserved = Object.entries(target.ports).every(([process, port]) => view.record.ports[process] === port)
  if (!target.running || !(target.desired.adopt ? isReachable : isReady)(view) || !reserved) return emptyPlan(name)
  return runReconcilers(target, view, {}, [forwards]).match(
    (planned) => finish(name, planned),
    (refusal) => emptyPlan(name, refusal),
  )
}

export const pausedProblem = (name: string, bySpec: boolean): Problem =>
  warning(
    'sandbox.paused',
    'the sandbox is paused, so nothing is changed',
    bySpec ? 'Remove "paused" from its spec.' : `Run "sandkeeper resume ${name}".`,
  )

/** Forwards that can come back before the inside has been observed, since nothing else is known to be due. */
export function planLostForwards(resolvedSpec: ResolvedSpec, view: ObservedState): Plan {
  const { target: accepted, applied, source, paused, adopted } = view.record
  const target = lastAppliedTarget(view)
  const settled = !view.journal && resolvedSpec.revision === accepted && resolvedSpec.revision === applied?.revision
  const ours =
    source.id === resolvedSpec.source.id &&
    !adopted &&
    resolvedSpec.running &&
    !resolvedSpec.paused &&
    !paused.spec &&
    !paused.operator
  const plan = target && settled && ours ? planForwards(target, view) : undefined
  return plan?.steps.every(({ kind }) => kind === 'forward.start') ? plan : emptyPlan(resolvedSpec.desired.name)
}
