// How `reconcile` and `apply` show a run.
import type { ProgressListener } from '../../operations/caller.ts'
import type { ReconcileReport } from '../../operations/reconcile.ts'
import type { CommandResult, Globals } from '../verb.ts'
import { renderApplied } from './outcome.ts'
import { hasChanges, renderChanges, renderPlan, summaryOf } from './plan.ts'
import { progress } from './progress.ts'
import { noColors, print, stdoutColors } from './terminal.ts'

/** Step progress on stderr and, for text output, the plan on stdout before it is applied. */
export const runProgress = ({ output }: Globals): ProgressListener => ({
  ...progress(),
  planned: (plans, rollout) => {
    if (output === 'text') print(`${renderPlan(plans, stdoutColors, rollout)}${plans.some(hasChanges) ? '\n' : ''}`)
  },
})

/** Adds the text and the pull request summary to a run's report. */
export function renderRun({ json, run, stale, problems }: ReconcileReport): CommandResult {
  if (!json || !run) return { text: stale ? 'Nothing was changed.' : undefined, problems }
  const { text, summary } = renderApplied(json, run.outcomes)
  const review = {
    summary: summary || summaryOf(run.plans, run.rollout),
    diff: renderChanges(run.plans, noColors, run.rollout),
  }
  return { json, text, review, problems }
}
