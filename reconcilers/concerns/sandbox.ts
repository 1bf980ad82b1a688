import { err, ok, type Result } from 'neverthrow'
import { diff } from '../compare/changes.ts'
import { presetHosts } from '../compare/policy.ts'
import type { Target } from '../model/desired.ts'
import { HAS_CHILDREN } from '../model/failure-codes.ts'
import { problem, warning, type Problem } from '../model/problem.ts'
import { requireKnown, ifPresent } from '../model/observation.ts'
import type { Step } from '../model/step.ts'
import { same } from '../model/values.ts'
import {
  awaitsWorkspace,
  isBeingReplaced,
  isBroken,
  isKnownPhase,
  isOrphaned,
  isPruned,
  isReady,
  phaseOf,
  type ObservedState,
} from '../model/observed.ts'
import { arrivalOf } from './arrival.ts'
import { nameConflict } from './identity.ts'
import { isPlanned, propose, type Context, type ReconcilerResult } from './reconciler.ts'

/** Deals with a sandbox that is neither Ready, Stopped nor cleanly absent. */
export function phase({ target, view }: Context): ReconcilerResult {
  const { name } = target.desired
  const current = phaseOf(view)
  if (!current) return confirmAbsent(view).map(() => ({ steps: [] }))

  if (current === 'Provisioning' && ifPresent(view.container)?.signals?.includes('token-expired')) {
    const message = "the sandbox's token has expired, so it stays in Provisioning"
    return err({
      ...problem('sandbox.token-expired', message, `Run "sandkeeper destroy ${name}", and clone its final snapshot.`),
      stall: true,
    })
  }
  const { id, shape, uncertain } = view.record.sandbox ?? {}
  if (id === undefined) {
    const usable = current === 'Ready' || current === 'Stopped'
    const fitsSpec = !uncertain && same(shape, target.desired.shape)
    if (usable && fitsSpec) return propose({ kind: 'sandbox.bind', reason: 'an interrupted run created the sandbox' })
    const { provisioningDeadline = 0 } = ifPresent(view.sandbox) ?? {}
    if (current === 'Provisioning' && fitsSpec && provisioningDeadline > view.now) {
      const reason =
        "the gateway is still provisioning the sandbox; this waits until that ends, or the gateway's deadline"
      return propose({ kind: 'sandbox.bind', reason })
    }
    if (usable || current === 'Provisioning' || isBroken(view)) {
      const reason = `the sandbox's creation did not complete (phase ${current}), so it never held data`
      return mayEnd(view).map(() => ({ steps: [{ kind: 'sandbox.delete', empty: true, reason }] }))
    }
  }
  if (isPruned(view)) return propose()
  // A broken sandbox that is wanted running is revived, or reported, as a replacement.
  if (current === 'Ready' || current === 'Stopped' || (isBroken(view) && (target.running || isBeingReplaced(view))))
    return propose()
  if (isBroken(view))
    return err(problem('sandbox.error', describePhase(view), 'Set running: true, and apply with --allow-replace.'))
  if (!isKnownPhase(current)) return err(unknownPhase(view))
  const openshell = `openshell -g ${view.record.place.gateway} --workspace ${view.record.place.workspace}`
  const next =
    current === 'Suspended'
      ? `Resume the sandbox with: ${openshell} sandbox resume ${name}`
      : `If the phase does not change, see: openshell logs ${name}`
  return err(problem('sandbox.busy', describePhase(view), next))
}

export const unknownPhase = (view: ObservedState): Problem =>
  problem(
    'sandbox.busy',
    `${describePhase(view)}. This sandkeeper does not know that phase, and leaves the sandbox as it is`,
    'Check the sandbox with "openshell sandbox get", or upgrade sandkeeper.',
  )

export function describePhase(view: ObservedState): string {
  const { state, signals = [] } = ifPresent(view.container) ?? {}
  const container = state ? `, and its container is ${state}` : ''
  if (isOrphaned(view)) return `the gateway has been set up anew and does not know the sandbox${container}`
  const cause = ifPresent(view.sandbox)?.cause
  return `the sandbox is in phase ${phaseOf(view)}${cause ? ` (${cause})` : ''}${container}${signals.length > 0 ? ` (${signals.join(', ')})` : ''}`
}

/** Succeeds only if the container is gone too: a gateway that has just started can omit existing sandboxes. */
export function confirmAbsent(view: ObservedState): Result<void, Problem> {
  return requireKnown(view.container).andThen((container) => {
    if (!container) return ok()
    const message = `the gateway does not list the sandbox, but its container ${container.id.slice(0, 12)} exists`
    return err(problem('sandbox.disagreement', message, 'Wait for the gateway, or check its database.'))
  })
}

/** Succeeds if a stop or delete can be verified, and would end no other sandbox's forwards. */
export function mayEnd(view: ObservedState): Result<void, Problem> {
  const clash = nameConflict(view)
  return clash ? err(clash) : requireKnown(view.container).map(() => undefined)
}

/** Succeeds if the gateway would accept a delete, and it can be verified. */
export function mayDelete(view: ObservedState): Result<void, Problem> {
  const { children = [] } = ifPresent(view.sandbox) ?? {}
  if (children.length === 0) return mayEnd(view)
  const message = `the gateway does not delete a sandbox that has child sandboxes: ${children.join(', ')}`
  return err(problem(HAS_CHILDREN, message, 'Delete them with "openshell sandbox delete", and run again.'))
}

export function existence(context: Context): ReconcilerResult {
  const { target, view } = context
  if (view.sandbox.is !== 'absent') return propose()
  const { agent, image, resources } = target.desired.shape
  const hosts = view.capabilities.isolates ? presetHosts(target.desired.policy) : {}
  const additions = Object.entries(target.desired.shape).filter(([what]) => /^(packages\.|mount )/.test(what))
  const changes = diff(
    {},
    {
      ...(agent && { agent }),
      ...(image && { image }),
      ...(resources && { resources }),
      ...Object.fromEntries(additions),
      ...hosts,
    },
  )
  const vanished = view.record.sandbox?.id !== undefined && !view.record.carry
  const reason = view.record.carry
    ? view.record.carry.atStop
      ? 'the sandbox or its container was removed while it was stopped'
      : 'the old sandbox is being replaced'
    : vanished
      ? 'the sandbox was deleted'
      : 'the sandbox does not exist'
  return ok({
    steps: [{ kind: 'sandbox.create', reason, changes }],
    problems:
      vanished && view.clone.is === 'absent' && !arrivalOf(context).from
        ? [
            warning(
              'sandbox.vanished',
              'something else deleted the sandbox; the new one is empty',
              `See: sandkeeper snapshot list ${target.desired.name}`,
            ),
          ]
        : [],
  })
}

/** Starts a stopped sandbox. One with `running: false` is started only to restore its data. */
export function start(context: Context): ReconcilerResult {
  const { target, view, mode } = context
  const restores = mode.restore ?? view.record.restoring ?? arrivalOf(context).from
  const wanted = target.running || restores || awaitsWorkspace(view)
  if (!wanted || isReady(view)) return propose()
  if (mode.startRefusal) return err(mode.startRefusal)
  const changes = [{ what: 'phase', before: 'Stopped', after: 'Ready' }]
  const reason = target.running
    ? 'the sandbox is stopped, and should be running'
    : 'data can be restored only into a running sandbox'
  return requireKnown(view.container).andThen(() => propose({ kind: 'sandbox.start', reason, changes }))
}

export const getStopReason = ({ movedTo }: Target): string =>
  movedTo ? `the sandbox has moved to host ${movedTo}` : 'the spec says running: false'

export function stop(context: Context): ReconcilerResult {
  const { target, view } = context
  if (target.running || !isReady(view)) return propose()
  const reason = getStopReason(target)
  const changes = [{ what: 'phase', before: 'Ready', after: 'Stopped' }]
  const stops = isPlanned(context, 'agent.stop') ? [] : stopProcesses(view, reason)
  return mayEnd(view).andThen(() => propose(...stops, { kind: 'sandbox.stop', reason, changes }))
}

export const stopProcesses = (view: ObservedState, reason: string): Step[] =>
  Object.keys(ifPresent(view.inside)?.processes ?? {}).map((process) => ({ kind: 'agent.stop', process, reason }))
