// What is remembered of a sandbox's checks, and what follows from it.
import type { CheckResult } from '../../agents/shared/protocol.ts'
import type { Desired } from '../model/desired.ts'
import { weakMemoize } from '../model/values.ts'
import { channelChecks } from './channel-checks.ts'
import { recentMemoryKill } from './exits.ts'
import type { SandboxRecord } from '../model/record.ts'
import { CheckStates } from '../model/check-states.ts'

const IN_A_ROW = 3
/** After a failure of transport. Slack allows one apps.connections.open a minute. */
const RETRY_MS = 60_000

/** Every check of a sandbox. Each is a condition of the same name. */
export const allChecks = weakMemoize((desired: Desired): Desired['checks'] => [
  ...desired.checks,
  ...channelChecks(desired),
])

export function dueChecks(desired: Desired, states: CheckStates, now: number): Desired['checks'] {
  return allChecks(desired).filter(({ name, everyMs }) => {
    const state = states[name]
    const waitMs = state?.outcome === 'transport' ? Math.min(everyMs, RETRY_MS) : everyMs
    return !state || Math.abs(now - state.at) >= waitMs
  })
}

/** Checks that have left the spec are forgotten. */
export function withResults(desired: Desired, states: CheckStates, results: CheckResult[], now: number): CheckStates {
  const entries = allChecks(desired).flatMap(({ name }): [string, CheckStates[string]][] => {
    const earlier = states[name]
    const result = results.find((each) => each.name === name)
    if (!result) return earlier ? [[name, earlier]] : []
    const { outcome, reason, detail } = result
    const run =
      earlier?.outcome === outcome ? { streak: earlier.streak + 1, since: earlier.since } : { streak: 1, since: now }
    return [[name, { outcome, reason, detail, at: now, ...run }]]
  })
  return Object.fromEntries(entries)
}

/**
 * The name of a check that calls for a restart: at most one for each run of failures, and none for a service's refusal.
 */
export function checkAskingForRestart(
  desired: Desired,
  states: CheckStates,
  { starts }: SandboxRecord,
): string | undefined {
  return allChecks(desired).find(({ name, kind, restart }) => {
    const state = states[name]
    const curable = state?.outcome === (kind === 'command' ? 'functional' : 'transport')
    return restart && curable && state.streak >= IN_A_ROW && (starts.at(-1) ?? 0) < state.since
  })?.name
}

/** Alarms by key: a message while failing, null while healthy. A missing key means no change. */
export function alarmsOf(record: SandboxRecord, states: CheckStates, now: number): Record<string, string | null> {
  const stall = record.stalled ?? record.failed
  const kill = recentMemoryKill(record, now)
  const checks = Object.entries(states).flatMap(([name, { outcome, streak, detail }]): [string, string | null][] => {
    if (outcome === 'ok') return [[name, null]]
    return outcome === 'functional' || streak >= IN_A_ROW ? [[name, `${name} fails: ${detail}`]] : []
  })
  return {
    Stalled: stall ? `Stalled: ${stall.message}` : null,
    ...(kill && { MemorySufficient: kill }),
    ...Object.fromEntries(checks),
  }
}
