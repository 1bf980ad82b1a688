import type { Desired } from '../model/desired.ts'
import type { SandboxRecord } from '../model/record.ts'
import { describeAge } from '../model/retention.ts'
import type { Observation } from '../model/observation.ts'

/** In a large fleet, the watcher resyncs each sandbox only once an hour. */
export const GRACE_MS = 60 * 60_000

export interface SnapshotHealth {
  status: 'True' | 'False' | 'Unknown'
  reason: string
  message: string
}

/** Undefined where no snapshots are due: without a schedule, or while the sandbox should not run. */
export function snapshotHealth(
  { snapshots: { everyMs } }: Desired,
  { running, snapshotFailure }: SandboxRecord,
  latest: Observation<number>,
  now: number,
): SnapshotHealth | undefined {
  if (!everyMs || !running) return undefined
  const failure = snapshotFailure ?? (latest.is === 'unknown' ? latest.why.message : undefined)
  if (failure) return { status: 'False', reason: 'SnapshotFailed', message: `scheduled snapshots fail: ${failure}` }
  if (latest.is !== 'present')
    return { status: 'Unknown', reason: 'NoSnapshot', message: 'no snapshot has been taken yet' }
  const message = `the newest snapshot is ${describeAge(latest.value, now)}`
  return now - latest.value > 2 * everyMs + GRACE_MS
    ? { status: 'False', reason: 'SnapshotOverdue', message: `snapshots are overdue: ${message}` }
    : { status: 'True', reason: 'Current', message }
}
