import { shortId } from '../../../../reconcilers/model/backup.ts'
import { verifyBackups as verify } from '../../../operations/backups/verify.ts'
import type { SourceRequest } from '../../../sources/spec-source.ts'
import { callerOf } from '../../caller.ts'
import { table } from '../../output/terminal.ts'
import type { Handler } from '../../verb.ts'

export const verifyBackups: Handler<SourceRequest & { specs?: string[] }> = ([name, id], options) =>
  verify(callerOf(options), { ...options, paths: options.specs, name, id }).map((report) => {
    const rows = report.json.backups.flatMap(({ sandbox, id, sound, notes }) => [
      [sound ? 'ok' : 'BAD', `${sandbox} ${shortId(id)}`],
      ...notes.map((text) => ['', `  ${text}`]),
    ])
    return { ...report, text: rows.length + report.problems.length > 0 ? table(rows) : 'There are no backups.' }
  })

verifyBackups.blank = { backups: [] }
