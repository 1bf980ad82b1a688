import { destroy as destroySandboxes, type DestroyRequest } from '../../operations/destroy.ts'
import { callerOf } from '../caller.ts'
import { progress } from '../output/progress.ts'
import type { Handler } from '../verb.ts'

export const destroy: Handler<DestroyRequest & { yes?: boolean }> = (name, options) =>
  destroySandboxes(callerOf(options, progress()), { ...options, name }).map((report) => ({
    ...report,
    text: report.summary,
  }))

destroy.blank = { steps: [] }
