// Which changes wait for their turn in a rollout.
import type { ResolvedSpec } from '../model/desired.ts'
import { ifPresent } from '../model/observation.ts'
import type { ObservedState } from '../model/observed.ts'
import type { Step } from '../model/step.ts'
import { impactOf } from '../steps/rules.ts'

/**
 * Whether `steps` begin a change of spec that interrupts an agent, or that launches one in place of its last working
 * spec. A change that has begun is finished, and an agent that is meant to be down, or is down for good, loses nothing.
 */
export function interrupts(
  { revision, running }: ResolvedSpec,
  { record, inside }: ObservedState,
  steps: Step[],
): boolean {
  const isNew = record.applied !== undefined && ![record.applied.revision, record.target].includes(revision)
  const isDownForGood = record.stalled !== undefined && inside.is === 'present' && !ifPresent(inside)?.processes.api
  if (!isNew || !running || !record.running || isDownForGood) return false
  return steps.some((step) => step.kind === 'agent.start' || ['downtime', 'destructive'].includes(impactOf(step) ?? ''))
}
