// Reads the fleet while a page is open, once for all pages, and sends each what has changed.
import { hostname } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import { err } from 'neverthrow'
import type { Problem } from '../../reconcilers/model/problem.ts'
import { same } from '../../reconcilers/model/values.ts'
import type { Fleet, FleetUpdate } from '../operations/overview/documents.ts'
import type { Overview } from '../operations/overview/overview.ts'
import { unexpected } from '../util/result.ts'
import type { Stream } from './stream.ts'

const PAUSE_MS = 400
const PAUSE_PER_SANDBOX_MS = 1.5

export class FleetFeed {
  readonly #overview: Overview
  /** Each with the fleet that it was last sent. */
  readonly #readers = new Map<Stream<FleetUpdate>, Fleet | undefined>()
  #isRunning = false

  constructor(overview: Overview) {
    this.#overview = overview
  }

  add(reader: Stream<FleetUpdate>): void {
    this.#readers.set(reader, undefined)
    reader.signal.addEventListener('abort', () => this.#readers.delete(reader))
    if (!this.#isRunning) void this.#run()
  }

  async #run(): Promise<void> {
    this.#isRunning = true
    let fleet: Fleet | undefined
    while (this.#readers.size > 0) {
      const read = await Promise.resolve(this.#overview.fleet()).catch((error: unknown) => err(unexpected(error)))
      fleet = read.isOk() ? read.value : unreadable(fleet, read.error)
      for (const [reader, before] of this.#readers) {
        const update = changes(before, fleet)
        if (update.summary ?? update.rows.length + update.removed.length > 0) reader.send(update)
        this.#readers.set(reader, fleet)
      }
      await sleep(PAUSE_MS + fleet.rows.length * PAUSE_PER_SANDBOX_MS)
    }
    this.#isRunning = false
  }
}

function changes(before: Fleet | undefined, { summary, rows }: Fleet): FleetUpdate {
  const earlier = new Map(before?.rows.map((row) => [row.name, row]))
  const present = new Set(rows.map(({ name }) => name))
  return {
    now: Date.now(),
    summary: same(before?.summary, summary) ? undefined : summary,
    rows: rows.filter((row) => !same(earlier.get(row.name), row)),
    removed: [...earlier.keys()].filter((name) => !present.has(name)),
  }
}

/** A state folder that cannot be read is never shown as an empty or a healthy fleet. */
function unreadable(last: Fleet | undefined, { message, next }: Problem): Fleet {
  const title = 'The state folder cannot be read'
  const faults = [{ severity: 'error' as const, title, message, next, command: 'sandkeeper doctor' }]
  return {
    summary: { host: hostname(), watcher: 'unknown', sources: [], rollout: null, faults },
    rows: last?.rows.map((row) => ({ ...row, state: 'Unknown', faults: [], activity: undefined })) ?? [],
  }
}
