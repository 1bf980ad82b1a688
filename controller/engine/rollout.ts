// Keeps the stored rollout in step with the fleet. The decisions are in reconcilers/fleet/rollout.ts.
import { ok, okAsync, ResultAsync, safeTry } from 'neverthrow'
import { advanceRollout, restartSoak } from '../../reconcilers/fleet/rollout.ts'
import {
  type Member,
  membersOf,
  type Pass,
  type RolloutFleet,
  rolloutRevision,
} from '../../reconcilers/fleet/rollout-members.ts'
import type { ResolvedSpec } from '../../reconcilers/model/desired.ts'
import { isError } from '../../reconcilers/model/problem.ts'
import type { Rollout, RolloutSettings } from '../../reconcilers/model/rollout.ts'
import { milliseconds, same } from '../../reconcilers/model/values.ts'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import { conditionsOf } from '../../reconcilers/status/conditions.ts'
import { rolloutNews } from '../../reconcilers/status/rollout.ts'
import type { Specs } from '../sources/specs/load.ts'
import { withLock } from '../state/disk.ts'
import { recordEvent } from '../state/events.ts'
import { readRollout, writeRollout } from '../state/rollout.ts'
import type { AsyncResult } from '../util/result.ts'
import type { ApplyResult } from './apply/reconcile.ts'
import type { RunContext } from './context.ts'
import type { Dependencies } from './dependencies.ts'
import { commitOf } from './sync.ts'

/** What one reading of the specs says of rollouts. */
export interface RolloutScope extends Pick<RolloutFleet, 'unreadable' | 'removed'> {
  /** Absent if the Host asks for none. */
  settings?: RolloutSettings
  source: string
  commit?: string
  /** The sources that were read whole and without an error. */
  whole: string[]
}

export function rolloutScope(specs: Specs, rest: Pick<RolloutFleet, 'unreadable' | 'removed'>): RolloutScope {
  const { first, batch = 1, soak = '0s' } = specs.host.rollout ?? {}
  return {
    ...rest,
    settings: specs.host.rollout && { first, batch, soakMs: milliseconds(soak) },
    source: specs.sources[0] ?? '',
    commit: commitOf(specs),
    whole: specs.problems.some(isError) ? [] : specs.complete.map(({ id }) => id),
  }
}

/** How a pass that began at `at` went. */
export function passOf(
  spec: ResolvedSpec,
  { view, isDeferred = false, problems }: Omit<ApplyResult, 'name' | 'ran'>,
  at: number,
): Pass {
  const target = view && lastAppliedTarget(view)
  const [ready] = target ? conditionsOf(target, view) : []
  const error = problems.find(isError)?.message
  const unready = ready?.status === 'True' ? undefined : (ready?.message ?? error ?? 'it could not be observed')
  return { revision: rolloutRevision(spec), at, deferred: isDeferred, unready, error }
}

export interface Standing {
  rollout?: Rollout
  members: Member[]
}

type ScopedFleet = RolloutFleet & { rollout?: RolloutScope }

/** The rollout as it would stand after these passes. It writes nothing. */
export function previewRollout(
  { store, clock }: Dependencies,
  { rollout: scope, ...fleet }: ScopedFleet,
  passes: ReadonlyMap<string, Pass>,
): AsyncResult<Standing & { stored?: Rollout }> {
  return ResultAsync.combine([readRollout(store.disk), store.registry.read()]).map(([stored, records]) => {
    if (!scope?.settings) {
      const isCalledOff = stored !== undefined && scope?.whole.includes(stored.source)
      return { stored, rollout: isCalledOff ? undefined : stored, members: [] }
    }
    const { settings, source, commit, unreadable, removed } = scope
    const members = membersOf(settings, { ...fleet, unreadable, removed }, records, passes)
    return { stored, members, rollout: advanceRollout(stored, { settings, source, commit, members, now: clock.now() }) }
  })
}

/** Stores the rollout's next state, so that an admission is on disk before its change begins. */
export function stepRollout(
  { deps, reporter }: RunContext,
  fleet: ScopedFleet,
  passes: ReadonlyMap<string, Pass>,
): AsyncResult<Standing> {
  const { store, clock } = deps
  const write = (): AsyncResult<Standing> =>
    safeTry(async function* () {
      const { stored, rollout, members } = yield* previewRollout(deps, fleet, passes)
      yield* writeRollout(store.disk, rollout)
      for (const message of rolloutNews(stored, rollout)) {
        reporter.rolloutChanged?.(message)
        await recordEvent(store.disk, clock.now(), { sandbox: '', kind: 'rollout', message, commit: rollout?.commit })
      }
      return ok({ rollout, members })
    })
  return previewRollout(deps, fleet, passes).andThen((next) =>
    same(next.stored, next.rollout) ? ok(next) : withLock(store.disk, 'rollout', write),
  )
}

/** If the rollout is halted at this sandbox, its stage gets a new soak. */
export function resumeRollout({ store: { disk } }: Dependencies, name: string): AsyncResult<void> {
  const resume = (): AsyncResult<void> =>
    readRollout(disk).andThen((rollout) =>
      rollout?.halt?.sandbox === name ? writeRollout(disk, restartSoak(rollout)) : ok(),
    )
  return readRollout(disk).andThen((rollout) => (rollout?.halt ? withLock(disk, 'rollout', resume) : okAsync()))
}
