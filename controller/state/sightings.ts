// What the watcher last saw of each sandbox, and the last day of its readiness, for the web page. A file each.
import { type Static, Type } from 'typebox'
import { oneOf } from '../../agents/shared/schema-parts.ts'
import { decode, encode } from '../util/format.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Disk } from './disk.ts'

const FOLDER = 'sightings'
const text = Type.String()
const maybeText = Type.Optional(text)

/** From `at` until the next span. */
const Span = Type.Object({
  at: Type.Number(),
  readiness: oneOf('ready', 'down', 'updating', 'stopped', 'unknown'),
  why: maybeText,
})

const PendingStep = Type.Object({
  title: text,
  reason: text,
  destructive: Type.Boolean(),
  downtime: Type.Boolean(),
  /** Why it does not run: it needs approval, or its turn in a rollout. */
  held: Type.Optional(oneOf('blocked', 'deferred')),
  changes: Type.Array(Type.Object({ what: text, before: maybeText, after: maybeText })),
})

const Seen = Type.Object({
  at: Type.Number(),
  agent: maybeText,
  urls: Type.Record(text, text),
  remoteDashboard: Type.Optional(Type.Object({ command: text, url: text })),
  conditions: Type.Array(
    Type.Object({ type: text, status: oneOf('True', 'False', 'Unknown'), reason: text, message: text }),
  ),
  /** The title of the step that runs now. */
  activity: maybeText,
  /** A new spec is being applied, so an outage is no fault. */
  updating: Type.Optional(Type.Boolean()),
  plan: Type.Optional(Type.Array(PendingStep)),
})

const Sighting = Type.Object({ pid: Type.Integer(), seen: Seen, history: Type.Array(Span) })

export type Span = Static<typeof Span>
export type PendingStep = Static<typeof PendingStep>
export type Seen = Static<typeof Seen>
export type Sighting = Static<typeof Sighting>

const fileOf = (name: string): string => `${FOLDER}/${name}.json`

export class Sightings {
  readonly #disk: Disk
  readonly #decoded = new Map<string, { text: string; sighting?: Sighting }>()

  constructor(disk: Disk) {
    this.#disk = disk
  }

  names(): AsyncResult<string[]> {
    return this.#disk.list(FOLDER).map((files) => files.flatMap((file) => /^(.+)\.json$/.exec(file)?.[1] ?? []))
  }

  /** A damaged file counts as missing, since the next pass writes it anew. */
  read(name: string): AsyncResult<Sighting | undefined> {
    return this.#disk.read(fileOf(name)).map((text = '') => {
      if (this.#decoded.get(name)?.text !== text)
        this.#decoded.set(name, { text, sighting: decode(Sighting, text, fileOf(name)).unwrapOr(undefined) })
      return this.#decoded.get(name)?.sighting
    })
  }

  write(name: string, sighting: Sighting): AsyncResult<void> {
    return this.#disk.write(fileOf(name), encode(sighting, 0))
  }

  remove(name: string): AsyncResult<void> {
    return this.#disk.remove(fileOf(name))
  }
}
