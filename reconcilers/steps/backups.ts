import { type BackupSettings, shortId } from '../model/backup.ts'
import { isReady } from '../model/observed.ts'
import { GAVE_WAY, type KindsOf } from '../model/step.ts'
import { same } from '../model/values.ts'
import type { Rules } from './rule.ts'

const opensAlike = (a?: BackupSettings, b?: BackupSettings): boolean =>
  same([a?.password, a?.env], [b?.password, b?.env])

export const backupRules: Rules<KindsOf<'backup'>> = {
  'backup.configure': {
    impact: () => 'bookkeeping',
    touches: [],
    title: () => 'record the backup settings',
    recordResult: (_, record, _view, { backup }) => ({
      ...record,
      backup,
      backupFailure: backup && record.backupFailure,
      lastBackup: record.lastBackup && {
        ...record.lastBackup,
        outdated: opensAlike(record.backup, backup)
          ? record.lastBackup.outdated
          : 'the password or the variables for the repository have changed',
      },
    }),
  },
  // Only its effect knows the new backup's id, and so that writes `lastBackup`.
  'backup.create': {
    touches: [],
    title: ({ movedTo }) => (movedTo ? `write a final backup for host ${movedTo}` : 'write a backup'),
    recordResult: (_, record) => ({ ...record, backupFailure: undefined }),
    fail: (_, record, _view, { code, message }) =>
      [GAVE_WAY, 'run.interrupted'].includes(code) ? record : { ...record, backupFailure: { code, message } },
    undo: ({ thenStop }, after) =>
      thenStop && isReady(after)
        ? [{ kind: 'sandbox.stop', reason: 'the sandbox was started only for the backup' }]
        : [],
  },
  'backup.fetch': { touches: ['files'], title: ({ id }) => `fetch backup ${shortId(id)}` },
}
