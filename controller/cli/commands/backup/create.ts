import { shortId } from '../../../../reconcilers/model/backup.ts'
import { createBackups as create } from '../../../operations/backups/create.ts'
import { callerOf } from '../../caller.ts'
import { progress } from '../../output/progress.ts'
import { renderSaved } from '../../output/saved.ts'
import type { Handler } from '../../verb.ts'

export const createBackups: Handler<{ all?: boolean }> = (name, options) =>
  create(callerOf(options, progress()), { name, all: options.all }).map((report) => {
    const rows = report.json.backups.map(({ sandbox, id }) => [sandbox, shortId(id)])
    return { ...report, text: renderSaved(rows, report.json.missed) }
  })

createBackups.blank = { backups: [] }
