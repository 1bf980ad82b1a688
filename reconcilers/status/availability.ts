// Whether a sandbox is down or waits for a person after a pass, and the cause by which its alert is grouped.
import { WAITING } from '../concerns/arrival.ts'
import type { ResolvedSpec } from '../model/desired.ts'
import type { ObservedState } from '../model/observed.ts'
import { isError, type Problem } from '../model/problem.ts'
import { lastAppliedTarget } from '../planner/fallback.ts'
import type { Plan } from '../planner/pipeline.ts'
import { type Condition, conditionsOf } from './conditions.ts'

export interface Unavailable {
  /** `waiting`: only a person can unblock its plan. */
  is: 'down' | 'waiting'
  /** Sandboxes with the same cause share an alert. */
  cause: string
  message: string
  /** The cause is one fault of the host, however many sandboxes it affects. */
  isShared?: boolean
}

/** `fine` includes a sandbox that is paused or should not run. `reported`: another alarm covers its fault. */
export type Availability = { is: 'fine' | 'reported' } | Unavailable

interface PassOutcome {
  view?: ObservedState
  plan?: Plan
  problems: Problem[]
}

/** Returns undefined for a sandbox that has no accepted spec, or lacks that condition. */
export function getCondition(view: ObservedState, type: string): Condition | undefined {
  const target = lastAppliedTarget(view)
  return target && conditionsOf(target, view).find((each) => each.type === type)
}

/** `isSpecReported`: the alarm for specs that are not applied has this pass's error. */
export function getAvailability(
  { view, plan, problems }: PassOutcome,
  spec: ResolvedSpec | undefined,
  isSpecReported: boolean,
): Availability {
  const error = problems.find(isError)
  const failed = error && { cause: error.code, message: error.message }
  if (!view) return isSpecReported ? { is: 'reported' } : failed ? { is: 'down', ...failed } : { is: 'fine' }

  const { record } = view
  if (record.paused.operator || (spec?.paused ?? record.paused.spec)) return { is: 'fine' }
  const serving = getCondition(view, 'Ready')
  // An agent that answers can still report that it cannot work, as when a channel is down.
  const ready = serving?.status === 'True' ? (getCondition(view, 'AgentReady') ?? serving) : serving
  const isDown = (spec?.running ?? record.running) && ready?.status !== 'True'
  if (record.stalled || (!record.applied && isSpecReported)) return { is: isDown ? 'reported' : 'fine' }
  if (plan?.blocked && error && error.code !== WAITING && !isSpecReported)
    return { is: 'waiting', cause: error.code, message: [error.message, error.next].filter(Boolean).join('. ') }
  if (!isDown) return { is: 'fine' }

  const own = ready && error?.code !== WAITING ? { cause: ready.reason, message: ready.message } : failed
  const fault = getHostFault(view) ?? own
  return fault ? { is: 'down', ...fault } : { is: 'fine' }
}

function getHostFault({ sandbox, container, record }: ObservedState): Omit<Unavailable, 'is'> | undefined {
  const describe = (cause: string, { message }: Problem): Omit<Unavailable, 'is'> => ({
    cause,
    message: `${cause} is unavailable: ${message}`,
    isShared: true,
  })
  if (sandbox.is === 'unknown') return describe(`gateway ${record.place.gateway}`, sandbox.why)
  return container.is === 'unknown' ? describe('the container engine', container.why) : undefined
}
