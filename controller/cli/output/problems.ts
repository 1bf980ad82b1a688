import { isError, type Problem } from '../../../reconcilers/model/problem.ts'
import { placeOf, sentenceOf } from '../../operations/documents/problems.ts'
import { type Colors, oneLine, stderrColors } from './terminal.ts'

/** One fault that many sandboxes share, such as a gateway that is down, is printed once. */
export function renderProblems(problems: Problem[], colors: Colors = stderrColors): string {
  const groups = new Map<string, { problem: Problem; names: string[] }>()
  for (const problem of problems) {
    const key = `${problem.severity} ${sentenceOf(problem)}`
    const group = groups.get(key) ?? { problem, names: [] }
    if (problem.sandbox && !problem.at) group.names.push(problem.sandbox)
    groups.set(key, group)
  }
  return [...groups.values()]
    .map(({ problem, names }) => {
      const label = isError(problem) ? colors.red('error') : colors.yellow('warning')
      const who = names.length > 8 ? `${names.slice(0, 8).join(', ')} and ${names.length - 8} more` : names.join(', ')
      const head = `${oneLine(placeOf(problem))}${colors.bold(label)}: ${oneLine(`${who && `${who}: `}${problem.message}`)}`
      return `${head} ${colors.dim(`[${problem.code}]`)}${problem.next ? `\n  ${oneLine(problem.next)}` : ''}`
    })
    .join('\n')
}
