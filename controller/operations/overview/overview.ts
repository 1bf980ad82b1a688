// The fleet as the web page shows it. It writes nothing, runs nothing in a sandbox, and works only when it is asked.
import { hostname } from 'node:os'
import { err, ok, safeTry } from 'neverthrow'
import { describeLocation } from '../../../reconcilers/model/record.ts'
import type { Snapshot } from '../../../reconcilers/model/retention.ts'
import { compare, getOwn, unique } from '../../../reconcilers/model/values.ts'
import { readCommits } from '../../engine/commits.ts'
import type { Dependencies } from '../../engine/dependencies.ts'
import { readEvents } from '../../state/events.ts'
import { readHeartbeat, type WatcherStatus } from '../../state/heartbeat.ts'
import { type Seen, type Sighting, Sightings } from '../../state/sightings.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Caller } from '../caller.ts'
import { unknownSandbox } from '../selection.ts'
import { readSync } from '../sync.ts'
import type { Fleet, SandboxDetail, Summary } from './documents.ts'
import { hostFaults } from './faults.ts'
import { lookFromOutside } from './outside.ts'
import { type Facts, rowOf } from './rows.ts'
import { layersOf } from './seen.ts'
import { marksOf, withoutWatcher } from './timeline.ts'

const EVENTS = 100
/** The least pause between two probes, or two lists of snapshots. Each sandbox adds to it. */
const PAUSE_MS = 2000
const PAUSE_PER_SANDBOX_MS = 50
/** A probe that is overdue by this much says nothing any more, as after a night in which no page was open. */
const STALE_MS = 60_000

/** A watcher in this process. */
export interface OwnWatcher {
  dryRun: boolean
  /** Has each sandbox that it looks after, with no sighting before its first pass. */
  sightings(): ReadonlyMap<string, Sighting | undefined>
}

export class Overview {
  readonly #caller: Caller
  readonly #own?: OwnWatcher
  readonly #deps: Dependencies
  readonly #stored: Sightings
  readonly #probed = new Map<string, Seen>()
  readonly #snapshots = new Map<string, Snapshot[]>()
  #nextProbe = 0
  #nextList = 0

  constructor(caller: Caller, own?: OwnWatcher) {
    this.#caller = caller
    this.#own = own
    this.#deps = caller.newDeps()
    this.#stored = new Sightings(this.#deps.store.disk)
  }

  fleet(): AsyncResult<Fleet> {
    const { clock } = this.#deps
    return this.#read().map(({ summary, all }) => {
      this.#probe(all.flatMap(({ name, record, seenBy }) => (record && seenBy === 'probe' ? name : [])))
      return { summary, rows: all.map((facts) => rowOf(facts, clock.now())) }
    })
  }

  sandbox(name: string): AsyncResult<SandboxDetail> {
    const { store, clock } = this.#deps
    const reading = this.#read(name)
    return safeTry(async function* () {
      const [facts] = (yield* reading).all
      if (!facts) return err(unknownSandbox(name, []))
      const { record, seen, seenBy, history } = facts
      const { urls = {}, remoteDashboard, conditions = [], plan } = seen ?? {}
      const events = (yield* readEvents(store.disk)).filter(({ sandbox }) => sandbox === name)
      return ok({
        ...{ urls, remoteDashboard, conditions, plan, history },
        layers: layersOf(conditions),
        observed: seen && { at: seen.at, by: seenBy },
        place: record && describeLocation(record.place),
        source: record?.source.id,
        marks: marksOf(events, clock.now()),
        events: events.slice(-EVENTS).reverse(),
      })
    })
  }

  #read(only?: string): AsyncResult<{ summary: Summary; all: Facts[] }> {
    return safeTry(
      async function* (this: Overview) {
        const { store, clock } = this.#deps
        const records = yield* store.registry.read()
        const watcher = yield* readHeartbeat(store.disk)
        const commits = yield* readCommits(store.disk)
        const sync = yield* readSync(store)
        const own = this.#own?.sightings() ?? new Map<string, Sighting>()
        await this.#listSnapshots(records.size)
        const oldest = clock.now() - pauseFor(records.size) - STALE_MS
        for (const [name, { at }] of this.#probed) if (at < oldest) this.#probed.delete(name)

        const failing = sync.failures.flatMap(({ sandbox }) => sandbox || [])
        const names = unique([...records.keys(), ...own.keys(), ...failing])
        const all: Facts[] = []
        for (const name of names.filter((each) => each === (only ?? each)).sort(compare)) {
          const sighting = own.get(name) ?? (yield* this.#stored.read(name))
          const live = own.get(name) ?? (sighting && isCurrent(name, sighting, watcher) ? sighting : undefined)
          all.push({
            name,
            record: records.get(name),
            seen: live?.seen ?? this.#probed.get(name),
            seenBy: live || own.has(name) ? 'watcher' : 'probe',
            history: live?.history ?? withoutWatcher(sighting, watcher),
            failures: sync.failures.filter(({ sandbox }) => sandbox === name),
            snapshots: this.#snapshots.get(name) ?? [],
            commit: getOwn(commits, name),
          })
        }
        const { sources, rollout } = sync
        const summary = { host: hostname(), watcher: this.#mode(watcher), sources, rollout, faults: hostFaults(sync) }
        return ok({ summary, all })
      }.bind(this),
    )
  }

  #mode(watcher: WatcherStatus | undefined): Summary['watcher'] {
    if (this.#own) return this.#own.dryRun ? 'dry-run' : 'running'
    return watcher?.running ? 'running' : 'none'
  }

  /** In the background, so that a gateway that hangs does not hold up the page. */
  #probe(names: string[]): void {
    const { clock } = this.#deps
    if (names.length === 0 || clock.now() < this.#nextProbe) return
    this.#nextProbe = Infinity
    const rest = (): number => (this.#nextProbe = clock.now() + pauseFor(names.length))
    void lookFromOutside(this.#caller, names, (name, seen) => this.#probed.set(name, seen)).then(rest, rest)
  }

  /** A folder that cannot be read shows as the condition `SnapshotsCurrent`, so here its last list stays. */
  async #listSnapshots(sandboxes: number): Promise<void> {
    const { archives, clock } = this.#deps
    if (clock.now() < this.#nextList) return
    this.#nextList = clock.now() + pauseFor(sandboxes)
    await archives.listAll().map((all) => {
      this.#snapshots.clear()
      for (const each of all) this.#snapshots.set(each.sandbox, [...(this.#snapshots.get(each.sandbox) ?? []), each])
    })
  }
}

const pauseFor = (sandboxes: number): number => PAUSE_MS + sandboxes * PAUSE_PER_SANDBOX_MS

/** Whether the watcher that runs now looks after the sandbox. Its heartbeat may be older than the sandbox. */
const isCurrent = (name: string, { pid, seen }: Sighting, watcher: WatcherStatus | undefined): boolean =>
  watcher?.running === true &&
  watcher.pid === pid &&
  (Object.hasOwn(watcher.states, name) || seen.at >= Date.parse(watcher.heartbeat))
