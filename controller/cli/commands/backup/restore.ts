import { restoreBackup as restore, type RestoreBackupRequest } from '../../../operations/backups/restore.ts'
import { callerOf } from '../../caller.ts'
import { renderApplied } from '../../output/outcome.ts'
import { progress } from '../../output/progress.ts'
import type { Handler } from '../../verb.ts'

export const restoreBackup: Handler<RestoreBackupRequest & { yes?: boolean }> = ([name = '', id], options) =>
  restore(callerOf(options, progress()), name, { ...options, id }).map((report) => ({
    ...report,
    text: renderApplied(report.json, [report.outcome]).text,
  }))
