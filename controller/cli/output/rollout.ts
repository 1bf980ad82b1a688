import { namesByStage, type Rollout } from '../../../reconcilers/model/rollout.ts'
import { listOf } from '../../../reconcilers/status/rollout.ts'
import type { RolloutStatus } from '../../operations/sync.ts'
import { shortCommit } from '../../sources/git/commit.ts'

const MAX_STAGES = 12

/** A line for the rollout, and one for each stage. A long one shows the stages from the current one on. */
export function renderRollout({ state, commit, soakEnds, stages }: RolloutStatus): string {
  const current = stages.findIndex(({ sandboxes }) => sandboxes.some((each) => each.state !== 'done'))
  const from = Math.max(0, Math.min(current, stages.length - MAX_STAGES))
  const lines = stages.slice(from, from + MAX_STAGES).map(({ first, sandboxes }, index) => {
    const states = [...new Set(sandboxes.map((each) => each.state))]
    const groups = states.map(
      (each) => `${listOf(sandboxes.filter((one) => one.state === each).map(({ name }) => name))} (${each})`,
    )
    return `  stage ${from + index + 1}${first ? ', first' : ''}: ${groups.join('; ')}`
  })
  const more = stages.length - from - lines.length
  const until = soakEnds ? ` until ${soakEnds.replace(/\.\d+/, '')}` : ''
  return [
    `Rollout${commit ? ` of ${shortCommit(commit)}` : ''}: ${state}${until}.`,
    ...(state === 'complete' ? [] : lines),
    ...(state !== 'complete' && more > 0 ? [`  ... and ${more} more (-o json lists all)`] : []),
  ].join('\n')
}

/** The stages of a plan that are still to be done. */
export function renderStages(rollout: Rollout): string {
  const done = rollout.stages.filter(({ passed }) => passed).length
  const stages = namesByStage(rollout).slice(done)
  const lines = stages.slice(0, MAX_STAGES).map((names, index) => `  stage ${done + index + 1}: ${listOf(names)}`)
  const more = stages.length > MAX_STAGES ? [`  ... and ${stages.length - MAX_STAGES} more (-o json lists all)`] : []
  return [rollout.halt ? `The rollout is halted at ${rollout.halt.sandbox}:` : 'Rollout:', ...lines, ...more].join('\n')
}
