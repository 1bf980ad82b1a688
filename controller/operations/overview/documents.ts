// What the web page is told. Times are in milliseconds since 1970, unless they come from another command's JSON.
import type { Event } from '../../state/events.ts'
import type { Seen, Span } from '../../state/sightings.ts'
import type { SyncStatus } from '../sync.ts'

export type { Event }
export type { PendingStep, Span } from '../../state/sightings.ts'
export type { RolloutStatus } from '../sync.ts'

/** The words of `status`, and three more: Unknown, Pending and Updating. */
export type SandboxState = 'Degraded' | 'Stalled' | 'Unknown' | 'Pending' | 'Updating' | 'Paused' | 'Stopped' | 'Ready'

export interface Fault {
  severity: 'error' | 'warning'
  title: string
  message: string
  next?: string
  command?: string
}

/** One sandbox in the fleet view. */
export interface Row {
  name: string
  state: SandboxState
  agent?: string
  labels: Record<string, string>
  /** The gravest first. */
  faults: Fault[]
  activity?: string
  pendingSteps: number
  restarts: number
  commit?: string
  lastSnapshot?: number
  lastBackup?: number
  /** The worst readiness in each half hour of the last day, as its first letter; `-` where it is unknown. */
  day: string
}

export interface Summary extends Omit<SyncStatus, 'failures'> {
  host: string
  watcher: 'running' | 'dry-run' | 'none' | 'unknown'
  /** Those of the whole host, such as a refused commit. */
  faults: Fault[]
}

export interface Fleet {
  summary: Summary
  rows: Row[]
}

/** A line of the fleet's stream. The first has everything, and each later one what has changed. */
export interface FleetUpdate {
  now: number
  summary?: Summary
  rows: Row[]
  removed: string[]
}

/** A line of a log's stream. */
export interface LogUpdate {
  text?: string
  error?: string
}

export interface Mark {
  at: number
  kind: 'restart' | 'change'
  text: string
  failed: boolean
}

export interface SandboxDetail extends Pick<Seen, 'urls' | 'remoteDashboard' | 'conditions' | 'plan'> {
  /** The conditions that `Ready` is made of, lowest first. */
  layers: Seen['conditions']
  observed?: { at: number; by: 'watcher' | 'probe' }
  place?: string
  source?: string
  history: Span[]
  marks: Mark[]
  /** Newest first. */
  events: Event[]
}
