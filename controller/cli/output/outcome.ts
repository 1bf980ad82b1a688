import { isError, type Problem } from '../../../reconcilers/model/problem.ts'
import type { ApplyDocument } from '../../operations/documents/applied.ts'
import { plural, stdoutColors as colors, table } from './terminal.ts'

/** What ran, and then the URLs of the sandboxes that answer. `outcomes` has one entry for each sandbox. */
export function renderApplied(
  { steps, sandboxes }: ApplyDocument,
  outcomes: { problems: Problem[] }[],
): { text: string; summary: string } {
  const ran = steps.filter(({ status }) => status)
  const rows = sandboxes.flatMap(({ name, ready, urls }) =>
    ready ? Object.entries(urls).map((url) => [name, ...url]) : [],
  )
  const failures = outcomes.filter(({ problems }) => problems.some(isError)).length
  const done = `Applied ${plural(ran.filter(({ status }) => status === 'done').length, 'step')}`
  const summary = failures > 0 ? `${done}; ${plural(failures, 'sandbox has', 'sandboxes have')} errors.` : `${done}.`
  const blocks = [ran.length > 0 && colors.bold(summary), rows.length > 0 && table(rows)].filter(Boolean)
  return { summary: ran.length > 0 ? summary : '', text: blocks.map((block) => `\n${block}`).join('\n') }
}
