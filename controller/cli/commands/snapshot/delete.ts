import { deleteSnapshots } from '../../../operations/snapshots/delete.ts'
import { callerOf } from '../../caller.ts'
import type { Handler } from '../../verb.ts'

export const deleteSnapshot: Handler = ([name = '', ...ids], options) =>
  deleteSnapshots(callerOf(options), name, ids).map((report) => ({
    ...report,
    text: `Deleted ${report.json.snapshots.map(({ id }) => id).join(', ')}.`,
  }))

deleteSnapshot.blank = { snapshots: [] }
