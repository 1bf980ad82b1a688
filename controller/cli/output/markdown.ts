import { isError, type Problem } from '../../../reconcilers/model/problem.ts'
import { renderProblems } from './problems.ts'
import { noColors, plural } from './terminal.ts'

/** GitHub takes a comment of 65,536 characters. */
const MAX_DIFF = 40_000
const MAX_PROBLEMS = 15_000

/** The text for a pull request. `summary` is trusted, and `diff` may hold text from specs and sandboxes. */
export interface Review {
  summary: string
  diff?: string
}

/** All text from specs and sandboxes stands in code blocks, where it can neither format, link nor mention. */
export function renderMarkdown(review: Review | undefined, problems: Problem[]): string {
  const errors = problems.filter(isError).length
  const counts = [
    errors && plural(errors, 'error'),
    problems.length - errors && plural(problems.length - errors, 'warning'),
  ]
  const blocks = [
    '### sandkeeper',
    review && `**${review.summary}**`,
    review?.diff && fenced('diff', review.diff, MAX_DIFF),
    problems.length > 0 && `**${counts.filter(Boolean).join(', ')}**`,
    problems.length > 0 && fenced('text', renderProblems(problems, noColors), MAX_PROBLEMS),
  ]
  return blocks.filter(Boolean).join('\n\n')
}

function fenced(language: string, text: string, maxLength: number): string {
  const kept = text.length > maxLength ? text.slice(0, Math.max(text.lastIndexOf('\n', maxLength), 0)) : text
  const longest = (kept.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2)
  const fence = '`'.repeat(longest + 1)
  const cut =
    kept === text
      ? ''
      : `\n\n${plural(text.slice(kept.length).split('\n').length - 1, 'more line is', 'more lines are')} left out; \`-o json\` has all.`
  return `${fence}${language}\n${kept}\n${fence}${cut}`
}
