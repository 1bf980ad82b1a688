import { listSnapshots as list } from '../../../operations/snapshots/list.ts'
import { callerOf } from '../../caller.ts'
import { table } from '../../output/terminal.ts'
import type { Handler } from '../../verb.ts'

export const listSnapshots: Handler = ([name], options) =>
  list(callerOf(options), name).map((report) => {
    const rows = report.json.snapshots.map(({ sandbox, id, bytes, file }) => [
      sandbox,
      id,
      `${(bytes / 2 ** 20).toFixed(1)} MiB`,
      file,
    ])
    return {
      ...report,
      text: rows.length > 0 ? table([['SANDBOX', 'ID', 'SIZE', 'FILE'], ...rows]) : 'There are no snapshots.',
    }
  })

listSnapshots.blank = { snapshots: [] }
