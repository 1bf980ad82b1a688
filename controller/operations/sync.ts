// How far the specs have got: the commits in force, what is not applied and why, and the rollout.
import { ok, safeTry } from 'neverthrow'
import type { Rollout } from '../../reconcilers/model/rollout.ts'
import { getOwn } from '../../reconcilers/model/values.ts'
import { readHeartbeat } from '../state/heartbeat.ts'
import { readPins } from '../state/pins.ts'
import { readRollout } from '../state/rollout.ts'
import type { Store } from '../state/store.ts'
import { readSyncFile } from '../state/sync.ts'
import type { AsyncResult } from '../util/result.ts'

export interface SourceStatus {
  source: string
  /** The commit in force. */
  commit?: string
  pinned?: string
}

/** Without `sandbox`, a commit that was refused or specs that do not load. With it, a spec that is not applied. */
export interface FailureStatus {
  source: string
  sandbox?: string
  commit?: string
  code: string
  message: string
  next?: string
  since: string
}

/** Times are in ISO 8601. */
export interface RolloutStatus extends Pick<Rollout, 'state' | 'commit' | 'halt'> {
  started: string
  soakEnds?: string
  stages: {
    first: boolean
    sandboxes: { name: string; state: 'waiting' | 'changing' | 'soaking' | 'done' | 'failed' }[]
  }[]
}

export interface SyncStatus {
  sources: SourceStatus[]
  failures: FailureStatus[]
  /** The rollout in progress, or else the last one. */
  rollout: RolloutStatus | null
}

/** Reads only the state folder. A damaged file of the rollout or the pins is among the failures. */
export const readSync = ({ disk, registry }: Store): AsyncResult<SyncStatus> =>
  safeTry(async function* () {
    const { sources, failures } = yield* readSyncFile(disk)
    const records = yield* registry.read()
    const watcher = yield* readHeartbeat(disk)
    const [pins, rollout] = [await readPins(disk), await readRollout(disk)]
    const inUse = new Set([
      ...[...records.values()].map(({ source }) => source.id),
      ...failures.flatMap(({ source, sandbox }) => (sandbox ? source : [])),
      ...Object.keys(pins.unwrapOr({})),
    ])
    // A source whose sandboxes are all gone is never read again, so what it last said would stay for ever.
    const isShown = ({ source }: { source: string }): boolean => watcher?.running === true || inUse.has(source)
    const damage = [pins, rollout].flatMap((each) => (each.isErr() ? each.error : []))
    return ok({
      sources: sources
        .filter(isShown)
        .map(({ source, commit }) => ({ source, commit, pinned: getOwn(pins.unwrapOr({}), source) })),
      failures: [
        ...failures.filter(isShown),
        ...damage
          .filter(({ message }) => failures.every((each) => each.message !== message))
          .map(({ code, message, next }) => ({ source: '', code, message, next, since: isoTime(Date.now()) })),
      ],
      rollout: rollout.map((each) => (each ? rolloutStatus(each) : null)).unwrapOr(null),
    })
  })

const isoTime = (ms: number): string => new Date(ms).toISOString()

export function rolloutStatus({ state, commit, halt, started, soakEnds, stages, waiting }: Rollout): RolloutStatus {
  return {
    ...{ state, commit, halt, started: isoTime(started) },
    soakEnds: soakEnds === undefined ? undefined : isoTime(soakEnds),
    stages: [
      ...stages.map(({ first, sandboxes }) => ({
        first,
        sandboxes: sandboxes.map((each) => ({ name: each.name, state: each.state })),
      })),
      ...waiting.map(({ first, sandboxes }) => ({
        first,
        sandboxes: sandboxes.map((name) => ({ name, state: 'waiting' as const })),
      })),
    ],
  }
}
