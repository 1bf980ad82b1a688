// How often an agent may be started: by its own limit, and by our budget for automatic restarts.
import type { Manifest } from '../../agents/shared/manifest.ts'
import type { SandboxRecord } from '../model/record.ts'
import { milliseconds } from '../model/values.ts'

export const HEAL_WINDOW_MS = 15 * 60_000
const HEALS_PER_WINDOW = 5
/** The cause of a launch that the agent asked for. It is no crash, and has an allowance of its own. */
export const REQUESTED = 'requested'
const REQUESTS_PER_WINDOW = 20
const FAILED_STARTS = 3
/** An agent notes its start a little after we do. */
const START_LAG_MS = 5000

/** Faults that get only one restart, since a second would not help. */
const ONE_TRY: Record<string, string> = { allowlist: 'its allowlist was overridden again after a recovery' }

/** The stall to record if another automatic restart would exceed the budget. Otherwise undefined. */
export function spentBudget(record: SandboxRecord, cause: string, now: number): SandboxRecord['stalled'] {
  const requested = cause === REQUESTED
  const recent = record.heals.filter(
    (heal) => now - heal.at < HEAL_WINDOW_MS && (heal.cause === REQUESTED) === requested,
  )
  if (record.failedStarts >= FAILED_STARTS) {
    return { code: 'heal.budget', message: `the agent failed to start ${record.failedStarts} times in a row` }
  }
  if (recent.length >= (requested ? REQUESTS_PER_WINDOW : HEALS_PER_WINDOW)) {
    const what = requested ? 'restarted itself' : 'was restarted'
    return { code: 'heal.budget', message: `the agent ${what} ${recent.length} times within 15 minutes` }
  }
  const message = ONE_TRY[cause]
  return message && recent.some((heal) => heal.cause === cause) ? { code: `heal.${cause}`, message } : undefined
}

const REVIVAL_WINDOW_MS = 60 * 60_000
const REVIVALS_PER_WINDOW = 3

export const recentRevivals = ({ revivals }: SandboxRecord, now: number): number[] =>
  revivals.filter((at) => now - at < REVIVAL_WINDOW_MS)

export const mayRevive = (record: SandboxRecord, now: number): boolean =>
  record.stalled?.code !== 'revive.budget' && recentRevivals(record, now).length < REVIVALS_PER_WINDOW

/** How long to wait so that `needed` more starts stay within the agent's own limit. */
export function paceMs({ startLimit }: Manifest, starts: number[], needed: number, now: number): number {
  if (!startLimit) return 0
  const window = milliseconds(startLimit.within) + START_LAG_MS
  const mustExpire = starts.at(needed - startLimit.starts - 1)
  // A clock that was set back must not make the wait longer than the window.
  return mustExpire === undefined || mustExpire > now ? 0 : Math.max(0, mustExpire + window - now)
}
