import { err, type Result } from 'neverthrow'
import { describeSecret, diff } from '../compare/changes.ts'
import { type BackupSettings, isCurrent } from '../model/backup.ts'
import type { Secret } from '../model/desired.ts'
import type { ObservedState } from '../model/observed.ts'
import { problem, type Problem } from '../model/problem.ts'
import type { Step } from '../model/step.ts'
import { canonical, same } from '../model/values.ts'
import { type Context, propose, type ReconcilerResult, report } from './reconciler.ts'
import { stopProcesses } from './sandbox.ts'
import { snapshotSteps } from './snapshots.ts'

/** Keeps the Host's `backup` in the registry, for the commands that read no specs. */
export function backupSettings({ target, view: { record } }: Context): ReconcilerResult {
  if (same(record.backup, target.backup)) return propose()
  const reason = !target.backup
    ? 'the Host no longer has "backup"'
    : `the Host's "backup" ${record.backup ? 'changed' : 'is new to this sandbox'}`
  const changes = record.backup && target.backup && diff(listingOf(record.backup), listingOf(target.backup))
  return propose({ kind: 'backup.configure', reason, changes })
}

function listingOf({ repository, host, everyMs, keep, password, env }: BackupSettings): Record<string, string> {
  const shown = (each: Secret | string): string =>
    typeof each === 'string' ? canonical(each) : describeSecret(each.reference, each.digest)
  return {
    repository,
    host,
    every: `${everyMs / 1000}s`,
    keep: keep ? canonical(keep) : 'all',
    password: shown(password),
    ...Object.fromEntries(Object.entries(env).map(([name, value]) => [`env.${name}`, shown(value)])),
  }
}

/** Backs a sandbox up wherever its files are now. A stopped sandbox is started for it, but its agent is not. */
export function backupSteps(
  view: ObservedState,
  about: Pick<Step<'backup.create'>, 'occasion' | 'movedTo'>,
  reason: string,
): Result<Step[], Problem> {
  if (view.record.handover && !['move', 'claim'].includes(about.occasion)) {
    const message = 'the sandbox has moved or is moving between hosts, so its files here may be stale'
    return err(problem('backup.moved', message, 'Back it up on the host that runs it.'))
  }
  return snapshotSteps(view, 'manual', reason).map((steps) =>
    steps.map((step): Step => {
      if (step.kind === 'snapshot.create') return { kind: 'backup.create', ...about, thenStop: step.thenStop, reason }
      return step.kind === 'sandbox.stop' ? { ...step, reason: 'the sandbox was stopped before the backup' } : step
    }),
  )
}

/** Goes by the registry alone. A backup that has failed in this run is reported, and holds up no later step. */
export function backupSchedule(context: Context): ReconcilerResult {
  const { target, view, mode } = context
  if (mode.backupFailed) return report(mode.backupFailed)
  const reason = mode.rollback || mode.restart || mode.restoreBackup ? undefined : reasonToBackUp(context)
  if (!reason) return propose()
  if (target.running) return propose({ kind: 'backup.create', occasion: 'scheduled', reason })
  // Where the files cannot be reached, other reconcilers say why, and the condition shows that a backup is missing.
  const steps = backupSteps(view, { occasion: 'scheduled' }, reason).unwrapOr([])
  if (steps.length === 0) return propose()
  // The next reconciler stops the sandbox.
  return propose(
    ...stopProcesses(view, 'the spec says running: false'),
    ...steps.filter(({ kind }) => kind !== 'sandbox.stop'),
  )
}

/** A sandbox that is to stop is backed up between the end of its agent and its own. */
export const backupBeforeStop = (context: Context): ReconcilerResult =>
  context.target.running ? propose() : backupSchedule(context)

function reasonToBackUp({ target, view: { record, now } }: Context): string | undefined {
  const { backup, lastBackup: last, backupFailure } = record
  if (!backup || target.movedTo) return undefined
  if (!isCurrent(last, target.desired.name, record)) return 'the sandbox has no backup yet'
  if (last.outdated) return last.outdated
  if (!target.running) return last.atRest && !backupFailure ? undefined : 'the agent has run since the last backup'
  if (last.atRest) return 'the agent has been started since the last backup'
  if (last.occasion === 'move') return 'the sandbox has stayed on this host'
  if (Math.abs(now - last.at) >= backup.everyMs) return 'the backup interval has passed'
  return backupFailure && 'the last backup failed'
}

/** Fetches the backup that `backup restore` asks for, while the agent still runs. */
export function backupToRestore({ mode: { restore: file, restoreBackup } }: Context): ReconcilerResult {
  if (!file || !restoreBackup) return propose()
  return propose({ kind: 'backup.fetch', ...restoreBackup, file, reason: 'you asked for a restore' })
}
