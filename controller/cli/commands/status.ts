import { status as readStatus, type StatusRequest } from '../../operations/status.ts'
import { callerOf } from '../caller.ts'
import { describeWatcher, renderStatus, renderSync } from '../output/status.ts'
import type { Handler } from '../verb.ts'

export const status: Handler<StatusRequest> = (name, options) =>
  readStatus(callerOf(options), { ...options, name }).map((report) => {
    const { sandboxes, watcher } = report.json
    const text = sandboxes.length > 0 ? renderStatus(sandboxes, name.length > 0) : 'There are no sandboxes.'
    return { ...report, text: [text, ...renderSync(report.json), describeWatcher(watcher)].join('\n\n') }
  })

status.blank = { sandboxes: [] }
