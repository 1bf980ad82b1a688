// The audit trail: one JSON line an event, in two files that take turns, so that it stays bounded.
import { Type, type Static } from 'typebox'
import { ResultAsync } from 'neverthrow'
import type { AsyncResult } from '../util/result.ts'
import type { Disk } from './disk.ts'
import { decode, FORMAT_VERSION } from '../util/format.ts'

const FILE = 'events.jsonl'
const MAX_BYTES = 2 << 20
/** So that one large change does not push the others out of the log. */
const MAX_CHANGES = 50
const MAX_VALUE = 200

const Event = Type.Object({
  time: Type.String(),
  /** Empty for an event of the whole host. */
  sandbox: Type.String(),
  /** A step's kind, or one of pause, resume, alarm, rollout, pin, unpin, sync.failed and sync.recovered. */
  kind: Type.String(),
  message: Type.String(),
  reason: Type.Optional(Type.String()),
  error: Type.Optional(Type.String()),
  commit: Type.Optional(Type.String()),
  rollback: Type.Optional(Type.Boolean()),
  changes: Type.Optional(
    Type.Array(
      Type.Object({ what: Type.String(), before: Type.Optional(Type.String()), after: Type.Optional(Type.String()) }),
    ),
  ),
})
export type Event = Static<typeof Event>

/** A failure to write an event never fails the operation that it records. */
export async function recordEvent(disk: Disk, now: number, event: Omit<Event, 'time'>): Promise<void> {
  const cut = (text?: string): string | undefined =>
    text && text.length > MAX_VALUE ? `${text.slice(0, MAX_VALUE)}...` : text
  const changes = event.changes?.length
    ? event.changes
        .slice(0, MAX_CHANGES)
        .map(({ what, before, after }) => ({ what, before: cut(before), after: cut(after) }))
    : undefined
  await disk.append(
    FILE,
    JSON.stringify({ version: FORMAT_VERSION, time: new Date(now).toISOString(), ...event, changes }),
    MAX_BYTES,
  )
}

/** Oldest first. A line that a crash cut short is passed over. */
export function readEvents(disk: Disk): AsyncResult<Event[]> {
  return ResultAsync.combine([disk.read(`${FILE}.1`), disk.read(FILE)]).map((texts) =>
    texts.flatMap((text = '') => text.split('\n').flatMap((line) => decode(Event, line, FILE).unwrapOr([]))),
  )
}
