import { ok, safeTry } from 'neverthrow'
import { alarmsOf } from '../../reconcilers/compare/checks.ts'
import type { SandboxRecord } from '../../reconcilers/model/record.ts'
import { ownSnapshots } from '../../reconcilers/model/retention.ts'
import { observationOf } from '../../reconcilers/model/observation.ts'
import { backupHealth } from '../../reconcilers/status/backup-health.ts'
import { snapshotHealth, type SnapshotHealth } from '../../reconcilers/status/snapshot-health.ts'
import type { AsyncResult } from '../util/result.ts'
import { withLock } from '../state/disk.ts'
import { recordEvent } from '../state/events.ts'
import { readSyncFile } from '../state/sync.ts'
import { shortCommit } from '../sources/git/commit.ts'
import type { Dependencies } from './dependencies.ts'
import { type AlertSettings, postAlert } from './webhook.ts'

/** With a revision, the stored note of which spec the Stalled alarm told of, so that the next to fail is told of too. */
const FAILED = 'failed:'

/**
 * Tells the webhook once when an alarm rises and once when it ends. What was told is stored only after the
 * webhook took it, so a failed delivery is made up for. Without a webhook, alarms go only to the events.
 */
export function raiseAlarms(deps: Dependencies, name: string, settings: AlertSettings): AsyncResult<void> {
  const { store, clock, host } = deps
  const files = store.of(name)
  const changes = (): AsyncResult<{ told: string[]; news: [string, string | null][]; failed?: string }> =>
    safeTry(async function* () {
      const record = (yield* store.registry.read()).get(name)
      const told = yield* files.alarms()
      const checks = yield* files.checks()
      const gone = told
        .filter((key) => !(key in checks) && !key.startsWith(FAILED))
        .map((key): [string, null] => [key, null])
      const alarms = record
        ? Object.entries({
            ...Object.fromEntries(gone),
            ...alarmsOf(record, checks, clock.now()),
            SnapshotsCurrent: yield* snapshotAlarm(deps, name, record),
            BackupsCurrent: alarmOf(backupHealth(name, record, clock.now())),
          })
        : []
      const failed = record?.failed && `${FAILED}${record.target}`
      const hasFailedAgain = failed !== undefined && told.some((key) => key.startsWith(FAILED) && key !== failed)
      const isNews = ([key, message]: [string, string | null]): boolean =>
        told.includes(key) === (message === null) || (key === 'Stalled' && hasFailedAgain)
      return ok({ told, failed, news: alarms.filter(isNews) })
    })

  const tell = (): AsyncResult<void> =>
    safeTry(async function* () {
      const { told, news, failed } = yield* changes()
      const { failures } = yield* readSyncFile(store.disk)
      const current = new Set(told)
      for (const [key, alarm] of news) {
        const commit = failures.find(({ sandbox, code }) => sandbox === name && code === 'spec.stalled')?.commit
        const at = key === 'Stalled' && commit ? ` (commit ${shortCommit(commit)})` : ''
        const message = alarm ? `${alarm}${at}` : `recovered: ${RECOVERIES[key] ?? `${key} no longer fails`}`
        yield* postAlert(host, settings, `${name}: ${message}`).mapErr((why) => ({ ...why, sandbox: name }))
        current[alarm ? 'add' : 'delete'](key)
        if (key === 'Stalled') {
          for (const each of current) if (each.startsWith(FAILED)) current.delete(each)
          if (failed) current.add(failed)
        }
        yield* files.saveAlarms([...current])
        await recordEvent(store.disk, clock.now(), { sandbox: name, kind: 'alarm', message })
      }
      return ok()
    })
  return changes().andThen(({ news }) => (news.length === 0 ? ok() : withLock(store.disk, `alarms-${name}`, tell)))
}

const alarmOf = (health?: SnapshotHealth): string | null => (health?.status === 'False' ? health.message : null)

function snapshotAlarm(
  { store, archives, clock }: Dependencies,
  name: string,
  record: SandboxRecord,
): AsyncResult<string | null> {
  return store
    .of(name)
    .revisions(record)
    .map(async ({ target, applied: desired = target }) => {
      if (!desired?.snapshots.everyMs) return null
      const latest = await archives
        .list(name, desired.snapshots.folder)
        .map((all) => ownSnapshots(all, record).at(-1)?.taken)
      return alarmOf(snapshotHealth(desired, record, observationOf(latest), clock.now()))
    })
}

const RECOVERIES: Record<string, string> = {
  SnapshotsCurrent: 'snapshots are current again',
  BackupsCurrent: 'backups are current again',
  Stalled: 'no longer Stalled',
  MemorySufficient: 'the agent is no longer being killed for lack of memory',
}
