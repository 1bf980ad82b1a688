import { restoreSnapshot as restore, type RestoreRequest } from '../../../operations/snapshots/restore.ts'
import { callerOf } from '../../caller.ts'
import { renderApplied } from '../../output/outcome.ts'
import { progress } from '../../output/progress.ts'
import type { Handler } from '../../verb.ts'

export const restoreSnapshot: Handler<RestoreRequest & { yes?: boolean }> = ([name = '', id], options) =>
  restore(callerOf(options, progress()), name, { ...options, id }).map((report) => ({
    ...report,
    text: renderApplied(report.json, [report.outcome]).text,
  }))
