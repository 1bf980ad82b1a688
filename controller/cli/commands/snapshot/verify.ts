import { verifySnapshots as verify } from '../../../operations/snapshots/verify.ts'
import { callerOf } from '../../caller.ts'
import { table } from '../../output/terminal.ts'
import type { Handler } from '../../verb.ts'

export const verifySnapshots: Handler<{ from?: string }> = ([name, id], options) =>
  verify(callerOf(options), { name, id, from: options.from }).map((report) => {
    const rows = report.json.snapshots.flatMap(({ file, sound, notes }) => [
      [sound ? 'ok' : 'BAD', file],
      ...notes.map((text) => ['', `  ${text}`]),
    ])
    return { ...report, text: rows.length > 0 ? table(rows) : 'There are no snapshots.' }
  })

verifySnapshots.blank = { snapshots: [] }
