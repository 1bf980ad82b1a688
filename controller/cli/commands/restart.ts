import { restart as restartAgent } from '../../operations/restart.ts'
import { callerOf } from '../caller.ts'
import { renderApplied } from '../output/outcome.ts'
import { progress } from '../output/progress.ts'
import type { Handler } from '../verb.ts'

export const restart: Handler = ([name = ''], options) =>
  restartAgent(callerOf(options, progress()), name).map((report) => ({
    ...report,
    text: renderApplied(report.json, [report]).text,
  }))

restart.blank = { steps: [] }
