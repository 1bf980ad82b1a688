import { isCurrent, type LastBackup } from '../model/backup.ts'
import type { SandboxRecord } from '../model/record.ts'
import { describeAge } from '../model/retention.ts'
import { GRACE_MS, type SnapshotHealth } from './snapshot-health.ts'

/** Another host's backup can hold up a removal for a while. */
const UNPRUNED_MS = 24 * 60 * 60_000

const REASONS: Record<string, string> = {
  'backup.unreachable': 'RepositoryUnreachable',
  'backup.full': 'RepositoryFull',
  'backup.locked': 'RepositoryLocked',
  'backup.wrong-password': 'WrongPassword',
  'backup.denied': 'AccessDenied',
  'backup.missing': 'RepositoryMissing',
  'backup.corrupt': 'RepositoryDamaged',
  'backup.damaged': 'DatabaseDamaged',
  'backup.no-restic': 'ResticMissing',
  'secret.needed': 'SecretMissing',
}

/** The newest good backup of the sandbox's present data that this host has made. */
export const lastBackupOf = (name: string, record: SandboxRecord): LastBackup | undefined =>
  isCurrent(record.lastBackup, name, record) ? record.lastBackup : undefined

/** Undefined where the Host has no `backup`. It goes by the registry alone. */
export function backupHealth(name: string, record: SandboxRecord, now: number): SnapshotHealth | undefined {
  const { backup, backupFailure, running } = record
  if (!backup) return undefined
  const last = lastBackupOf(name, record)
  const age = last ? `the newest backup is ${describeAge(last.at, now)}` : 'there is no backup yet'
  const failing = (reason: string, what: string): SnapshotHealth => ({
    status: 'False',
    reason,
    message: `${what}; ${age}`,
  })
  if (backupFailure)
    return failing(REASONS[backupFailure.code] ?? 'BackupFailed', `backups fail: ${backupFailure.message}`)
  if (!last) return { status: 'Unknown', reason: 'NoBackup', message: age }
  if ((running || !last.atRest) && now - last.at > 2 * backup.everyMs + GRACE_MS)
    return failing('BackupOverdue', 'backups are overdue')
  if (last.unpruned && last.at - last.unpruned.since > UNPRUNED_MS)
    return failing('RetentionFailed', `expired backups cannot be removed: ${last.unpruned.why}`)
  return { status: 'True', reason: 'Current', message: age }
}
