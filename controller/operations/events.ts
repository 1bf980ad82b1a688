import { realDisk } from '../state/disk.ts'
import { type Event, readEvents } from '../state/events.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Caller, FullReport } from './caller.ts'

export interface EventsRequest {
  name?: string[]
  /** How many of the newest events to return. */
  lines?: number
}

export interface EventsDocument {
  events: Event[]
}

/** Lists events, oldest first. It does not read the registry, so it also covers sandboxes that are gone. */
export const events = (
  { stateDir }: Pick<Caller, 'stateDir'>,
  { name = [], lines = 100 }: EventsRequest,
): AsyncResult<FullReport<EventsDocument>> =>
  readEvents(realDisk(stateDir)).map((all) => {
    const chosen = all.filter(({ sandbox }) => name.length === 0 || name.includes(sandbox))
    return { json: { events: chosen.slice(Math.max(0, chosen.length - lines)) }, problems: [] }
  })
