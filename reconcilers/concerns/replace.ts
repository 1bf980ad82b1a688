// Replaces a sandbox and keeps its workspace. The record's `carry` tracks progress, so any later run can resume.
import { err, ok, type Result, safeTry } from 'neverthrow'
import { mayRevive } from '../compare/budget.ts'
import { diff } from '../compare/changes.ts'
import { placeChanges } from '../compare/places.ts'
import type { Desired } from '../model/desired.ts'
import type { Policy } from '../model/policy.ts'
import { problem, type Problem, warning } from '../model/problem.ts'
import { isRegistered } from '../model/record.ts'
import { newNameOf } from '../model/rename.ts'
import { requireKnown, ifPresent } from '../model/observation.ts'
import type { Change, Step } from '../model/step.ts'
import { same } from '../model/values.ts'
import {
  awaitsWorkspace,
  hasUnknownCopy,
  isBeingReplaced,
  isBroken,
  isHalfDeleted,
  isOrphaned,
  isPruned,
  isReady,
  phaseOf,
  stillServes,
  type ObservedState,
} from '../model/observed.ts'
import { type Context, type ReconcilerResult, propose, type PlanError, report } from './reconciler.ts'
import { describePhase, mayDelete, stopProcesses } from './sandbox.ts'

/** How long after `heal.startup` a launch with no observed success still counts as failed. */
const UNSEEN_LAUNCH_MS = 10 * 60_000

/** For a broken sandbox of a gateway that no engine here serves. On Kubernetes, an evicted pod is enough for that. */
const WITHOUT_RESCUE =
  'Run this on the host of the container engine. Or else save its files yourself, on Kubernetes with "kubectl cp", and delete it with "openshell sandbox delete": the next run creates it from its last copy or snapshot, if it has one.'

interface Replacement {
  reason: string
  changes: Change[]
  /** The sandbox is in Error, and nothing else asks for a new one. */
  revival: boolean
  /** The sandbox has no data that the carried copy lacks. */
  disposable: boolean
  /** The gateway refuses to start the sandbox, so its files are read through the engine. */
  cannotStart?: boolean
}

/** Why the sandbox must be replaced, or undefined if it need not be. Does not check for approval. */
export function replacementOf(context: Context): Replacement | undefined {
  const { target, observed } = context
  const { sandbox: made, adopted } = observed.record
  const isDeferred = !target.running && !isBeingReplaced(observed) && !adopted
  if (observed.sandbox.is !== 'present' || made?.id === undefined || isDeferred) return undefined
  const changes = [...nameChange(context), ...shapeChanges(context, made.shape), ...firstTcpEndpoint(context)]
  const recovering = context.steps.some((step) => step.kind === 'sandbox.start' && step.recover)
  const begun = isHalfDeleted(observed)
  const isUnusable = isPruned(observed) || (isBroken(observed) && !recovering)
  if (changes.length === 0 && !begun && !isUnusable) return undefined
  const reason =
    changes.length > 0
      ? `${changes.map(({ what }) => what).join(', ')} cannot change in place`
      : begun
        ? 'the deletion of the sandbox may have begun'
        : describePhase(observed)
  return { reason, changes, revival: changes.length === 0, disposable: isDisposable(context) }
}

/** A sandbox that another host has a part in keeps its name until that is settled. */
const nameChange = ({ target, observed }: Context): Change[] =>
  observed.record.handover
    ? []
    : diff({ name: target.desired.name }, { name: newNameOf(target) ?? target.desired.name })

/** Gives a change of `place` under the names of the spec's fields. */
function shapeChanges({ target: { desired }, observed }: Context, made: Desired['shape']): Change[] {
  const moves = placeChanges(observed.record.place, desired.place)
  return diff(made, desired.shape).flatMap((change) => (change.what === 'place' && moves.length > 0 ? moves : change))
}

export const hasTcp = ({ network_policies = {} }: Policy): boolean =>
  Object.values(network_policies).some(({ endpoints = [] }) => endpoints.some(({ protocol }) => protocol === 'tcp'))

/** The last working spec counts too, so that removing a rule by hand does not force a replacement. */
function firstTcpEndpoint({ target, observed: { capabilities, policy, revisions } }: Context): Change[] {
  const isFirst = policy.is === 'present' && !hasTcp(policy.value) && !hasTcp(revisions.applied?.policy ?? {})
  return capabilities.fixesTcpAtCreation && isFirst && hasTcp(target.desired.policy)
    ? [{ what: 'protocol: tcp', after: 'in use' }]
    : []
}

/**
 * Whether the sandbox can be deleted without a new copy. A failed agent may have migrated its data, so a rollback
 * starts from the carried copy.
 */
export function isDisposable({ target, observed, mode }: Context): boolean {
  const { carry, failed, sandbox: made } = observed.record
  if (awaitsWorkspace(observed)) return true
  // If the sandbox cannot be inspected, its agent may be writing new data.
  if (!carry?.into || !isUnproven(observed) || observed.inside.is === 'unknown') return false
  const recent = Math.abs(observed.now - carry.into.at) < target.desired.heal.startupMs + UNSEEN_LAUNCH_MS
  const hasFailed = mode.rollback || (failed && !same(made?.shape, observed.revisions.applied?.shape))
  return Boolean(recent && hasFailed) && ifPresent(observed.inside)?.processes.api?.health !== 'ok'
}

/** The sandbox has the carried workspace, and nobody has seen an agent work on it there. */
const isUnproven = ({ record: { carry }, sandbox }: ObservedState): boolean =>
  carry?.into !== undefined && carry.into.id === ifPresent(sandbox)?.id && !carry.into.served

/** The sandbox has the carried workspace, and its agent has started on it but has not passed `verify`. */
const isUnverified = ({ record: { carry, unverified }, sandbox }: ObservedState): boolean =>
  unverified === true && carry?.into !== undefined && carry.into.id === ifPresent(sandbox)?.id

export const unknownCopyProblem = (name: string, next: string): Problem =>
  problem(
    'replace.copy-found',
    `the state folder holds a copy of the workspace, sandboxes/${name}/carry.tar.gz, that the registry does not know of; it may be the only copy`,
    next,
  )

export const copyLost = (name: string): Problem =>
  problem(
    'replace.copy-lost',
    `the copy of the workspace, sandboxes/${name}/carry.tar.gz, is missing`,
    `Put the file back, or run "sandkeeper destroy ${name} --no-snapshot" and restore a snapshot.`,
  )

export const MOVE_THE_COPY = 'Check that the sandbox has its data, and then move that file out of the state folder.'

/** Protects a workspace copy that the registry does not list. Only --allow-replace restores it into a new sandbox. */
export function unknownCopy(context: Context): ReconcilerResult {
  const { target, view, mode } = context
  if (!hasUnknownCopy(view)) return propose()
  const found = (next: string): Problem => unknownCopyProblem(target.desired.name, next)
  if (!isRegistered(view.record) && view.sandbox.is === 'absent') {
    const next = 'To create the sandbox from that copy, add --allow-replace. To start empty, move that file away.'
    return mode.allowReplace
      ? report({ ...found('The new sandbox starts from that copy.'), severity: 'warning' })
      : err(found(next))
  }
  const kept = found(MOVE_THE_COPY)
  if (isRegistered(view.record) && view.sandbox.is !== 'absent' && !replacementOf(context))
    return report({ ...kept, severity: 'warning' })
  return err({ ...kept, message: `${kept.message}, so no sandbox is created or replaced` })
}

/** Refuses a replacement unless --allow-replace or the spec's `replace` permits it. */
export function approveReplace(context: Context): ReconcilerResult {
  const { target, view, mode } = context
  const { name } = target.desired
  const { carry, sandbox: made } = view.record
  if (awaitsWorkspace(view) && !view.carried) return err(copyLost(name))
  const replacement = replacementOf(context)
  if (!replacement) {
    const differs = newNameOf(target) !== undefined || !same(made?.shape, target.desired.shape)
    return view.sandbox.is === 'present' && made?.id !== undefined && differs
      ? report(warning('replace.deferred', 'the spec needs a new sandbox, which is deferred until running is true'))
      : propose()
  }
  const { reason, changes, revival, disposable } = replacement
  const refuse = (why: PlanError): ReconcilerResult =>
    err({ ...why, blocked: { kind: 'sandbox.delete', empty: false, reason, changes } })
  // Already approved when the replacement started.
  const isWayBack = target.fallback && view.record.failed !== undefined
  const hasBegun = isBeingReplaced(view) && (carry?.from !== made?.id || isWayBack)
  if (disposable || (hasBegun && !revival)) return propose()
  if (revival && mode.startRefusal) return err(mode.startRefusal)

  if (!revival && mode.haltedBy && !target.fallback) {
    const message = `replacements are halted, since the replacement of ${mode.haltedBy} failed`
    return refuse(problem('replace.halted', message, `Change or revert the spec of ${mode.haltedBy}.`))
  }
  if (mode.allowReplace) return propose()
  const again = 'To replace the sandbox and keep its data, add --allow-replace.'
  if (isOrphaned(view)) {
    const next = 'To rescue the data into a new sandbox, and remove the old container, add --allow-replace.'
    return refuse(problem('sandbox.disagreement', describePhase(view), next))
  }
  if (isBroken(view) && stillServes(view)) {
    return refuse(problem('sandbox.error', `${describePhase(view)}, but its agent still serves`, again))
  }
  if (target.replace === 'manual' && revival) {
    if (view.capabilities.recoversFromError && !mayRevive(view.record, view.now)) {
      const next = `Find the cause, and run "sandkeeper resume ${name}", which allows another stop and start.`
      return refuse(problem('sandbox.error', `${reason}; it was recovered three times within an hour`, next))
    }
    const next = view.capabilities.engine
      ? `${again} With "replace: onError" that happens automatically.`
      : WITHOUT_RESCUE
    return refuse(problem('sandbox.error', reason, next))
  }
  if (target.replace !== 'auto' && !revival) {
    return refuse(
      (mode.dryRun ? warning : problem)('sandbox.needs-replace', `${reason}, so this needs a new sandbox`, again),
    )
  }
  if (!revival || mayRevive(view.record, view.now)) return propose()
  const next = `Find the cause, and run "sandkeeper resume ${name}".`
  return refuse({ ...problem('revive.budget', 'it was revived three times within an hour', next), stall: true })
}

/** Plans the removal of the old sandbox. Runs after every check that can refuse; the delete follows a verified copy. */
export function replacement(context: Context): ReconcilerResult {
  const found = replacementOf(context)
  return found ? carryOut(context.view, { ...found, cannotStart: context.mode.startRefusal !== undefined }) : propose()
}

/** Stops the agent, copies the workspace unless the sandbox is disposable, and deletes the sandbox. */
export function carryOut(view: ObservedState, found: Replacement): ReconcilerResult {
  const { reason, changes, revival, disposable } = found
  return safeTry(function* () {
    yield* mayDelete(view)
    const keeping: Step[] =
      (isUnproven(view) || isUnverified(view)) && view.carried
        ? [
            {
              kind: 'snapshot.create',
              occasion: 'before-restore',
              ofCopy: true,
              reason: 'an agent that never answered may have damaged the data since the last copy',
            },
          ]
        : []
    const saving: Step[] = disposable
      ? stopProcesses(view, reason)
      : [...keeping, ...(yield* quiet(view, found)), { kind: 'workspace.save', revival, reason }]
    const forwards = (ifPresent(view.forwards)?.ours ?? []).map(({ port }): Step => ({
      kind: 'forward.stop',
      port,
      reason,
    }))
    return propose(...saving, ...forwards, { kind: 'sandbox.delete', empty: false, reason, changes })
  })
}

/** The steps that make the workspace readable and stop the processes that write to it. */
function quiet(view: ObservedState, { reason, cannotStart }: Replacement): Result<Step[], Problem> {
  if (phaseOf(view) === 'Stopped' && !cannotStart)
    return ok([{ kind: 'sandbox.start', briefly: true, reason: 'files can be read only from a running sandbox' }])
  if (isReady(view)) return stopAll(view, reason)
  const runs = isOrphaned(view) && ifPresent(view.container)?.state === 'running'
  return rescuable(view).map(() => (runs ? [{ kind: 'sandbox.stop', reason: 'the agent may still be writing' }] : []))
}

export function stopAll(view: ObservedState, reason: string): Result<Step[], Problem> {
  return requireKnown(view.inside).map((inside) => [
    ...stopProcesses(view, reason),
    ...(inside?.stray ? [{ kind: 'agent.evict', reason } as const] : []),
  ])
}

/** Succeeds if the sandbox's files can be read through the container engine. */
export function rescuable(view: ObservedState): Result<void, Problem> {
  return requireKnown(view.container).andThen((container) => {
    if (container) return ok()
    const why = view.capabilities.engine ? 'its container is gone' : 'no container engine here reaches its files'
    const next = view.capabilities.engine
      ? 'Run this on the host of the container engine, or destroy the sandbox with --no-snapshot and restore a snapshot.'
      : WITHOUT_RESCUE
    return err(problem('rescue.unavailable', `${describePhase(view)}, and ${why}`, next))
  })
}

export function workspace({ view }: Context): ReconcilerResult {
  if (!awaitsWorkspace(view)) return propose()
  return requireKnown(view.inside).andThen(() => propose({ kind: 'workspace.restore', reason: 'the sandbox is new' }))
}

export function discard({ target, view }: Context): ReconcilerResult {
  const due = view.record.carry && !view.record.stalled && view.record.applied?.revision === target.revision
  return due
    ? propose({ kind: 'workspace.discard', reason: 'the copy holds credentials, and the new sandbox has the data' })
    : propose()
}
