import { err, ok, type Result, safeTry } from 'neverthrow'
import { definitionOf } from '../model/definition.ts'
import { problem, type Problem, warning } from '../model/problem.ts'
import { describeAge, pick, sinceLastDestroy, type Snapshot } from '../model/retention.ts'
import { requireKnown, ifPresent } from '../model/observation.ts'
import type { SnapshotTrigger, Step } from '../model/step.ts'
import {
  awaitsWorkspace,
  isReachable,
  isReady,
  phaseOf,
  type ObservedState,
  latestSnapshotOf,
} from '../model/observed.ts'
import { arrivalOf, describeBackup } from './arrival.ts'
import { type Context, isPlanned, type ReconcilerResult, propose, report } from './reconciler.ts'
import { rescuable, stopAll } from './replace.ts'
import { mayEnd } from './sandbox.ts'

/** Captures the agent's home wherever it is now. A stopped sandbox is started for it, but its agent is not. */
export function snapshotSteps(view: ObservedState, occasion: SnapshotTrigger, reason: string): Result<Step[], Problem> {
  const take: Step = { kind: 'snapshot.create', occasion, reason }
  return safeTry(function* () {
    const sandbox = yield* requireKnown(view.sandbox)
    if (awaitsWorkspace(view)) return ok([take])
    // Starting an adopted sandbox would start its agent.
    if (sandbox?.owner === 'adopted') return isReachable(view) ? ok([take]) : rescuable(view).map(() => [take])
    if (sandbox?.owner !== 'us') return err(problem('sandbox.not-ready', 'the sandbox does not exist'))
    if (view.record.restoring && occasion !== 'final') {
      return err(problem('restore.incomplete', 'a restore is incomplete', 'Finish it with "sandkeeper reconcile".'))
    }
    if (isReady(view)) return requireKnown(view.inside).map(() => [take])
    if (phaseOf(view) !== 'Stopped') return rescuable(view).map(() => [take])
    yield* mayEnd(view)
    return ok<Step[]>([
      { kind: 'sandbox.start', briefly: true, reason: 'files can be read only from a running sandbox' },
      { ...take, thenStop: true },
      { kind: 'sandbox.stop', reason: 'the sandbox was stopped before the snapshot' },
    ])
  })
}

export function schedule(context: Context): ReconcilerResult {
  const { target, view, mode } = context
  const { everyMs } = target.desired.snapshots
  if (!everyMs || mode.rollback || mode.restart) return propose()
  const take = (reason: string): ReconcilerResult => propose({ kind: 'snapshot.create', occasion: 'scheduled', reason })
  const taken = latestSnapshotOf(target.desired, view)
  // Try anyway: `status` and the alert report the recorded failure.
  if (taken.is === 'unknown') return take('the existing snapshots cannot be listed')
  const isEmpty = isPlanned(context, 'sandbox.create') && !view.record.carry && !ifPresent(view.clone)?.returns
  const latest = isEmpty ? undefined : ifPresent(taken)
  if (latest === undefined) return take('the sandbox has no snapshot yet')
  if (Math.abs(view.now - latest) >= everyMs) return take('the snapshot interval has passed')
  return view.record.snapshotFailure ? take('the last scheduled snapshot failed') : propose()
}

const FRESH_MS = 60 * 60_000

/** Reports which snapshot a new sandbox starts from, or that it ignores earlier ones. Refuses a missing `cloneFrom`. */
export function startingPoint(context: Context): ReconcilerResult {
  const { target, view } = context
  if (arrivalOf(context).from) return propose()
  const { name, cloneFrom } = target.desired
  const choose = `To restore the newest, run "sandkeeper snapshot restore ${name}". To keep the current data, run "sandkeeper snapshot create ${name}".`
  if (view.sandbox.is !== 'absent' || view.record.carry) {
    const message = `the sandbox started empty beside an earlier sandbox's snapshots, and "latest" still means the newest of those`
    return view.record.lineage?.provisional ? report(warning('snapshot.earlier', message, choose)) : propose()
  }
  return requireKnown(view.clone).andThen((found) => {
    const describe = ({ id, taken }: Snapshot): string => `${id}, ${describeAge(taken, view.now)}`
    if (found?.recovers) {
      const message = `the sandbox is recovered from snapshot ${describe(found)}`
      return report(warning('recover.snapshot', message, 'A snapshot holds no ports, server key or credential files.'))
    }
    if (found?.returns) {
      const message = `something else deleted the sandbox; it comes back from snapshot ${describe(found)}`
      return report(
        warning('sandbox.vanished', message, 'The snapshot holds neither later changes nor credential files.'),
      )
    }
    if (cloneFrom) {
      const { sandbox, snapshot } = cloneFrom
      const next = `Take one with: sandkeeper snapshot create ${sandbox}`
      const message = `cloneFrom finds no snapshot${snapshot === 'latest' ? '' : ` ${snapshot}`} of ${sandbox}`
      if (!found) return err(problem('clone.no-snapshot', message, next))
      const isFresh = found.occasion === 'manual' && Math.abs(view.now - found.taken) < FRESH_MS
      if (snapshot !== 'latest' || !found.sourceRuns || isFresh) return propose()
      return report(
        warning('clone.stale', `${sandbox} has kept running since its latest snapshot, ${describe(found)}`, next),
      )
    }
    const newest = pick(sinceLastDestroy(view.earlier), 'latest')
    if (!newest) return propose()
    const message = `the sandbox starts empty, though an earlier sandbox of this name left snapshots; the newest is ${describe(newest)}`
    return report(
      warning(
        'snapshot.earlier',
        message,
        `The snapshots are kept. To start from the newest, set cloneFrom: { sandbox: ${name} }.`,
      ),
    )
  })
}

/** A restore that has begun is finished before anything is launched. */
export function restoration(context: Context): ReconcilerResult {
  const { view, mode } = context
  const { restoring } = view.record
  const { from, takeover } = arrivalOf(context)
  const file = mode.restore ?? from?.file ?? restoring?.file
  if (!file) return propose()
  const hasHome = !restoring && !(isPlanned(context, 'sandbox.create') && !view.record.carry)
  const check: Step[] = hasHome
    ? [{ kind: 'snapshot.check', file, reason: 'the agent is stopped only for a restore that can finish' }]
    : []
  const safety: Step[] = hasHome
    ? [{ kind: 'snapshot.create', occasion: 'before-restore', reason: 'the restore overwrites the current data' }]
    : []
  const unlock: Step[] = ifPresent(view.inside)?.shield
    ? [{ kind: 'config.unlock', reason: 'the restore replaces the configuration' }]
    : []
  const keepLive = restoring?.keepLive ?? hasHome
  return stopAll(view, 'the home folder is being restored').andThen((stops) =>
    propose(...check, ...stops, ...safety, ...unlock, {
      kind: 'snapshot.restore',
      file,
      keepLive,
      takeover: from && takeover,
      reason: from ? `it is ${describeBackup(from, view.now)}` : reasonToRestore(context),
    }),
  )
}

function reasonToRestore({ target: { desired }, view, mode }: Context): string {
  const { restoring, lineage } = view.record
  if (mode.restore) return 'you asked for a restore'
  if (restoring?.keepLive) return 'an earlier restore is incomplete'
  const from = ifPresent(view.clone)
  const age = from ? `; the snapshot is ${describeAge(from.taken, view.now)}` : ''
  if (from?.recovers) return `you asked to recover the sandbox${age}`
  if (lineage?.origin) return `the sandbox was deleted${age}`
  const pauses = definitionOf(desired)?.cron && desired.cloneFrom?.sandbox !== desired.name
  return `the spec says cloneFrom${age}${pauses ? '; cloned cron jobs start paused' : ''}`
}
