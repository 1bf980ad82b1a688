// The steps by which a sandbox leaves one host and starts on another. The record's `handover` tracks them.
import { err, ok, type Result, safeTry } from 'neverthrow'
import { rivalOf } from '../model/handover.ts'
import { ifPresent } from '../model/observation.ts'
import { isBroken, isMissing, isOrphaned, isReady, type ObservedState } from '../model/observed.ts'
import { problem, type Problem } from '../model/problem.ts'
import type { Step } from '../model/step.ts'
import { arrivalOf, decideArrival, describeBackup, nothingToRecover } from './arrival.ts'
import { backupSteps } from './backups.ts'
import { type Context, propose, type ReconcilerResult, report } from './reconciler.ts'
import { stopAll } from './replace.ts'
import { describePhase, stop } from './sandbox.ts'

/** Refuses to create or start a sandbox whose data may be elsewhere. */
export function admit(context: Context): ReconcilerResult {
  if (!context.target.backup) return report(...nothingToRecover(context))
  return decideArrival(context)
    .andThen(({ problems = [] }) => report(...problems))
    .mapErr((why) => ({ ...why, holds: true }))
}

/** For a sandbox that `admit` has refused: its agent may be running elsewhere, and so must not run here. */
export function standDown(context: Context): ReconcilerResult {
  const { target, view } = context
  if (isMissing(view)) return propose()
  const reason = 'another host may run the agent'
  const hold: Step[] = view.record.handover ? [] : [{ kind: 'handover.record', state: 'held', reason }]
  const stops = stop({ ...context, target: { ...target, running: false } }).unwrapOr({ steps: [] }).steps
  return propose(...hold, ...stops.map((step) => ({ ...step, reason })))
}

/** Fetches the backup to start from, and records the handover before the sandbox is created or stopped. */
export function beginHandover(context: Context): ReconcilerResult {
  const { target, observed, view } = context
  const { handover } = view.record
  if (!target.backup)
    return handover ? propose({ kind: 'handover.record', reason: 'the Host no longer has "backup"' }) : propose()
  if (target.movedTo) return beginDeparture(context, target.movedTo)

  const { takeover, from } = arrivalOf(context)
  const reason = 'the agent starts only once the sandbox has its data'
  const hold: Step = { kind: 'handover.record', state: 'held', backup: from?.id, reason }
  if (!from) return takeover && isMissing(observed) && handover?.state !== 'held' ? propose(hold) : propose()
  const origin = `the sandbox starts from ${describeBackup(from, view.now)}`
  const fetch: Step = { kind: 'backup.fetch', id: from.id, file: from.file, takeKey: true, reason: origin }
  return propose(...(handover?.backup === from.id ? [] : [hold]), fetch)
}

function beginDeparture({ observed }: Context, host: string): ReconcilerResult {
  const { handover, lineage } = observed.record
  const enter = (state: 'leaving' | 'held'): ReconcilerResult =>
    propose({ kind: 'handover.record', state, reason: `the spec names host ${host}` })
  if (handover?.state === 'held') return propose()
  if (isMissing(observed)) return enter('held')
  if (!handover) return enter('leaving')
  const isContested = rivalOf((observed.backups && ifPresent(observed.backups)) ?? [], lineage?.id, lineage?.generation)
  return handover.state === 'claiming' && isContested ? enter('held') : propose()
}

/** Makes this host the holder of the files that the sandbox has. A restore of a backup does that itself. */
export function takeOver(context: Context): ReconcilerResult {
  const { takeover, from } = arrivalOf(context)
  if (!takeover || from) return propose()
  const reason = isMissing(context.observed) ? 'the sandbox is new' : 'the sandbox goes on with the data on this host'
  return propose({ kind: 'handover.take', takeover, reason })
}

/** Writes a backup and then reads the repository: of two hosts that do so at once, at least one sees the other. */
export function claim({ target, view, mode }: Context): ReconcilerResult {
  if (view.record.handover?.state !== 'claiming' || !mode.declared) return propose()
  const reason = 'the other hosts must know that the sandbox is here'
  return backupSteps(view, { occasion: 'claim' }, reason).andThen((steps) =>
    propose(...steps, { kind: 'handover.confirm', leaving: target.movedTo !== undefined, reason }),
  )
}

/** Stops the agent of a sandbox that is leaving, and only then writes the backup that the other host waits for. */
export function handOver({ target: { movedTo }, view }: Context): ReconcilerResult {
  if (!movedTo || view.record.handover?.state !== 'leaving') return propose()
  const reason = `the sandbox has moved to host ${movedTo}`
  return safeTry(function* () {
    const stops = yield* silence(view, reason)
    const saving = yield* backupSteps(view, { occasion: 'move', movedTo }, reason)
    return propose(...stops, ...saving, { kind: 'handover.record', state: 'held', reason })
  })
}

function silence(view: ObservedState, reason: string): Result<Step[], Problem> {
  if (isReady(view)) return stopAll(view, reason)
  if (view.container.is === 'unknown') return err(view.container.why)
  const container = ifPresent(view.container)
  if (!isBroken(view) || container?.state !== 'running') return ok([])
  if (isOrphaned(view)) return ok([{ kind: 'sandbox.stop', reason }])
  const message = `${describePhase(view)}, so its agent may still run, and the sandbox is not handed over`
  return err(problem('move.unstoppable', message, `Stop container ${container.id.slice(0, 12)} with its engine.`))
}
