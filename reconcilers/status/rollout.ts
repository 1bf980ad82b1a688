// A rollout's progress, in words.
import { problem, type Problem } from '../model/problem.ts'
import { namesByStage, type Rollout } from '../model/rollout.ts'
import { same } from '../model/values.ts'

const MAX_NAMES = 10

export const listOf = (names: string[]): string =>
  names.length > MAX_NAMES
    ? `${names.slice(0, MAX_NAMES).join(', ')} and ${names.length - MAX_NAMES} more`
    : names.join(', ')

export const haltProblem = ({ sandbox, message }: NonNullable<Rollout['halt']>): Problem =>
  problem(
    'rollout.halted',
    `the rollout is halted at ${sandbox}: ${message}`,
    `Mend or revert the spec of ${sandbox}. To try the same spec again, run: sandkeeper resume ${sandbox}`,
  )

/** What has happened between two states of a rollout, a line for each event. */
export function rolloutNews(before: Rollout | undefined, after: Rollout | undefined): string[] {
  const open = before?.state === 'complete' ? undefined : before
  if (!after) return open ? ['the rollout has ended, since no change is left to it'] : []
  if (after.state === 'complete') return open ? [`the rollout is complete: ${listOf(namesByStage(after).flat())}`] : []

  const last = after.stages.at(-1)
  const stage = `stage ${after.stages.length} of ${namesByStage(after).length}`
  const isNew = (name: string, revision: string): boolean =>
    !open?.stages.some(({ sandboxes }) => sandboxes.some((each) => each.name === name && each.revision === revision))
  const admitted = last?.sandboxes.flatMap(({ name, revision }) => (isNew(name, revision) ? name : [])) ?? []
  const news = [
    open?.halt && !after.halt && 'the rollout has resumed',
    admitted.length > 0 && `${stage} of the rollout begins: ${listOf(admitted)}`,
    after.state === 'soaking' && open?.state !== 'soaking' && `${stage} of the rollout is Ready, and soaks`,
    after.halt && !same(open?.halt, after.halt) && haltProblem(after.halt).message,
  ]
  return news.flatMap((line) => line || [])
}
