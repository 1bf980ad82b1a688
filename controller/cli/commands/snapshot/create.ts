import { createSnapshots } from '../../../operations/snapshots/create.ts'
import { callerOf } from '../../caller.ts'
import { progress } from '../../output/progress.ts'
import { renderSaved } from '../../output/saved.ts'
import type { Handler } from '../../verb.ts'

export const createSnapshot: Handler<{ all?: boolean }> = (name, options) =>
  createSnapshots(callerOf(options, progress()), { name, all: options.all }).map((report) => {
    const rows = report.json.snapshots.map(({ sandbox, id }) => [sandbox, id])
    return { ...report, text: renderSaved(rows, report.json.missed) }
  })

createSnapshot.blank = { snapshots: [] }
