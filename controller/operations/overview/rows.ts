import type { SandboxRecord } from '../../../reconcilers/model/record.ts'
import { ownSnapshots, type Snapshot } from '../../../reconcilers/model/retention.ts'
import { lastBackupOf } from '../../../reconcilers/status/backup-health.ts'
import type { Seen, Span } from '../../state/sightings.ts'
import type { FailureStatus } from '../sync.ts'
import type { Row, SandboxState } from './documents.ts'
import { sandboxFaults } from './faults.ts'
import { dayOf } from './timeline.ts'

/** All that is known of one sandbox. One that has only been declared has no record. */
export interface Facts {
  name: string
  record?: SandboxRecord
  seen?: Seen
  seenBy: 'watcher' | 'probe'
  history: Span[]
  failures: FailureStatus[]
  snapshots: Snapshot[]
  commit?: string
}

function stateOf({ record, seen }: Facts): SandboxState {
  const statusOf = (type: string): string | undefined => seen?.conditions.find((each) => each.type === type)?.status
  if (statusOf('Paused') === 'True') return 'Paused'
  if (seen?.updating) return 'Updating'
  if (statusOf('Stalled') === 'True') return 'Stalled'
  if (!record) return 'Pending'
  if (statusOf('Ready') === 'True') return 'Ready'
  if (statusOf('Ready') !== 'False') return 'Unknown'
  return record.running || seen?.conditions[0]?.reason === 'Error' ? 'Degraded' : 'Stopped'
}

export function rowOf(facts: Facts, now: number): Row {
  const { name, record, seen, history, failures, snapshots, commit } = facts
  const state = stateOf(facts)
  return {
    name,
    state,
    agent: seen?.agent,
    labels: record?.labels ?? {},
    faults: sandboxFaults(name, state, seen?.conditions ?? [], failures),
    activity: seen?.activity,
    pendingSteps: seen?.plan?.length ?? 0,
    restarts: record?.restarts ?? 0,
    commit,
    lastSnapshot: record && ownSnapshots(snapshots, record).at(-1)?.taken,
    lastBackup: record && lastBackupOf(name, record)?.at,
    day: dayOf(history, now),
  }
}
