import { err, ok, type Result } from 'neverthrow'
import { type Problem, problem } from '../../reconcilers/model/problem.ts'
import { milliseconds } from '../../reconcilers/model/values.ts'

/** A timer cannot wait longer. */
const MAX_MS = 24 * 24 * 3_600_000

export function checkDurations({ resync, poll }: { resync?: string; poll?: string }): Result<void, Problem> {
  const isDuration = (text: string): boolean =>
    /^\d+[smhd]$/.test(text) && milliseconds(text) > 0 && milliseconds(text) <= MAX_MS
  const [flag] = Object.entries({ resync, poll }).find(([, text]) => text !== undefined && !isDuration(text)) ?? []
  return flag ? err(problem('usage', `--${flag} takes a duration from 1s to 24d, such as 5m`)) : ok()
}
