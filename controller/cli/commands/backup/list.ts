import { shortId } from '../../../../reconcilers/model/backup.ts'
import { listBackups as list } from '../../../operations/backups/list.ts'
import type { SourceRequest } from '../../../sources/spec-source.ts'
import { callerOf } from '../../caller.ts'
import { table } from '../../output/terminal.ts'
import type { Handler } from '../../verb.ts'

const inMiB = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`

export const listBackups: Handler<SourceRequest & { specs?: string[] }> = ([name], options) =>
  list(callerOf(options), name, { ...options, paths: options.specs }).map((report) => {
    const rows = report.json.backups.map(({ sandbox, id, taken, host, occasion, movedTo, damaged, ...sizes }) => [
      sandbox,
      shortId(id),
      taken.replace(/\.\d+Z$/, 'Z'),
      host,
      `${occasion}${movedTo ? ` to ${movedTo}` : ''}${damaged ? ', damaged' : ''}`,
      inMiB(sizes.bytes),
      inMiB(sizes.addedBytes),
    ])
    const head = ['SANDBOX', 'ID', 'TAKEN', 'HOST', 'OCCASION', 'SIZE', 'ADDED']
    return { ...report, text: rows.length > 0 ? table([head, ...rows]) : 'There are no backups.' }
  })

listBackups.blank = { backups: [] }
