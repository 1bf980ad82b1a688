// A sandbox is in one place, a gateway's workspace. While it moves, it has providers in others too.
import { absent, unknown } from './observation.ts'
import { noGuest, type ObservedState, type Place } from './observed.ts'
import { problem } from './problem.ts'
import type { Location, SandboxRecord } from './record.ts'
import { same } from './values.ts'

/** The record as it is once `place` is the sandbox's own. The providers of the place that it leaves stay on record. */
export function recordAt(record: SandboxRecord, place: Location): SandboxRecord {
  if (same(record.place, place)) return record
  const { elsewhere = [], credentials, profiles } = record
  const there = elsewhere.find((each) => same(each.place, place))
  const others = [...elsewhere.filter((each) => each !== there), { place: record.place, credentials, profiles }].filter(
    (each) => Object.keys(each.credentials).length > 0,
  )
  return {
    ...record,
    place,
    credentials: there?.credentials ?? {},
    profiles: there?.profiles,
    elsewhere: others.length > 0 ? others : undefined,
  }
}

export const observedAt = ({ places = [] }: ObservedState, place: Location): Place | undefined =>
  places.find((each) => same(each.place, place))

/** What `place` shows to a sandbox that is yet to be created there. It is unknown unless `place` was observed. */
export function viewAt(view: ObservedState, place: Location): ObservedState {
  const unseen = unknown(problem('internal', `gateway ${place.gateway} was not observed`))
  const { capabilities = view.capabilities, providers = unseen, images = unseen } = observedAt(view, place) ?? {}
  return {
    ...view,
    ...noGuest,
    record: recordAt(view.record, place),
    capabilities,
    providers,
    images,
    sandbox: absent,
    container: absent,
    root: false,
    supervised: undefined,
  }
}
