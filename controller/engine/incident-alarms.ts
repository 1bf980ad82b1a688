// The alerts for sandboxes that are down or wait for a person. Their state is stored, so one-shot runs raise them too.
import { ok, safeTry } from 'neverthrow'
import type { ResolvedSpec } from '../../reconcilers/model/desired.ts'
import { same } from '../../reconcilers/model/values.ts'
import { type Availability, getAvailability } from '../../reconcilers/status/availability.ts'
import { getNextAlert, IncidentState, type Review, trackAvailability } from '../../reconcilers/status/incidents.ts'
import { listOf } from '../../reconcilers/status/rollout.ts'
import { withLock } from '../state/disk.ts'
import { recordEvent } from '../state/events.ts'
import { decode, encode } from '../util/format.ts'
import type { AsyncResult } from '../util/result.ts'
import type { ApplyResult } from './apply/reconcile.ts'
import type { Dependencies } from './dependencies.ts'
import { getSpecFailure } from './sync.ts'
import { type AlertSettings, postAlert } from './webhook.ts'

const FILE = 'incidents.json'

/** Returns undefined for an interrupted pass, which says nothing about its sandbox. */
export function getPassAvailability(outcome: ApplyResult, spec: ResolvedSpec | undefined): Availability | undefined {
  if (outcome.problems.some(({ code }) => code === 'run.interrupted')) return undefined
  return getAvailability(outcome, spec, spec !== undefined && getSpecFailure(spec, outcome) !== undefined)
}

/**
 * Posts the alerts that are due after the passes in `availability`. A sandbox that waits for a person is reported after
 * `groupingMs`, so that others with the same cause can join it. A delivery that fails is repeated by the next call.
 */
export function raiseIncidentAlarms(
  { store: { disk, registry }, clock, host }: Dependencies,
  settings: AlertSettings,
  availability: ReadonlyMap<string, Availability>,
  groupingMs = 0,
): AsyncResult<void> {
  const read = (): AsyncResult<{ stored: IncidentState; tracked: IncidentState; review: Review }> =>
    safeTry(async function* () {
      const text = yield* disk.read(FILE)
      const decoded = text ? decode(IncidentState, text, FILE).unwrapOr(undefined) : undefined
      const stored = { unavailable: decoded?.unavailable ?? {}, incidents: decoded?.incidents ?? [] }
      // A registry that cannot be read is a cause for an alert, and must not end one.
      const registered = await registry.read().match(
        (records) => new Set(records.keys()),
        () => new Set(Object.keys(stored.unavailable)),
      )
      const delayMs = { down: settings.notReadyAfterMs, waiting: Math.min(groupingMs, settings.notReadyAfterMs) }
      const review = { now: clock.now(), availability: new Map(availability), registered, delayMs }
      return ok({ stored, tracked: trackAvailability(stored, review), review })
    })

  const update = (): AsyncResult<void> =>
    safeTry(async function* () {
      const { tracked, review } = yield* read()
      yield* disk.write(FILE, encode(tracked))
      for (let alert = getNextAlert(tracked, review); alert; alert = getNextAlert(alert.state, review)) {
        const { sandboxes, message, state } = alert
        yield* postAlert(host, settings, `${listOf(sandboxes)}: ${message}`)
        yield* disk.write(FILE, encode(state))
        for (const sandbox of sandboxes) await recordEvent(disk, clock.now(), { sandbox, kind: 'alarm', message })
      }
      return ok()
    })

  return read().andThen(({ stored, tracked, review }) =>
    same(stored, tracked) && !getNextAlert(tracked, review) ? ok() : withLock(disk, 'incidents', update),
  )
}
