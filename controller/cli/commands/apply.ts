import { readPlan } from '../../operations/plan-file.ts'
import { apply as applyPlan } from '../../operations/reconcile.ts'
import { callerOf } from '../caller.ts'
import { renderRun, runProgress } from '../output/run.ts'
import type { Handler } from '../verb.ts'

export const apply: Handler = ([file = ''], options) =>
  readPlan(file)
    .andThen((saved) => applyPlan(callerOf(options, runProgress(options)), saved))
    .map(renderRun)

apply.blank = { steps: [] }
apply.isReviewed = true
