// Keeps what the watcher observes anyway for the web page: in memory, and in the state folder for `sandkeeper ui`.
import type { Problem } from '../../reconcilers/model/problem.ts'
import { same } from '../../reconcilers/model/values.ts'
import type { Reporter } from '../engine/context.ts'
import type { Dependencies } from '../engine/dependencies.ts'
import type { OwnWatcher } from '../operations/overview/overview.ts'
import { pendingSteps, seenIn, unseen } from '../operations/overview/seen.ts'
import { extended, spanOf, withoutWatcher } from '../operations/overview/timeline.ts'
import { readHeartbeat } from '../state/heartbeat.ts'
import { type Seen, type Sighting, Sightings, type Span } from '../state/sightings.ts'
import { afterStart, afterSuccess, during, NO_STEPS, type PassSoFar } from './outages.ts'
import type { Worker } from './worker.ts'

/** An outage is shown for at least this long, so that it can be seen. The history has its true length. */
const SHOWN_MS = 3000
const WRITES_PER_TICK = 10

type Watched = Pick<Worker, 'view' | 'checks' | 'plan' | 'passes'>

interface Entry extends Pick<Watched, 'checks' | 'passes'> {
  lastPass: Seen
  running: boolean
  steps: PassSoFar
  history: Span[]
  outage?: { seen: Seen; until: number }
  sighting?: Sighting
}

export class Publisher implements OwnWatcher {
  readonly dryRun: boolean
  readonly #deps: Dependencies
  readonly #files: Sightings
  readonly #failed: (why: Problem) => void
  readonly #entries = new Map<string, Entry>()
  readonly #earlier = new Map<string, Span[]>()
  readonly #unwritten = new Set<string>()
  #workers: ReadonlyMap<string, Watched> = new Map()
  #isFailing = false

  /** `failed` is called when writing begins to fail. With `dryRun`, nothing is written. */
  constructor(deps: Dependencies, dryRun: boolean, failed: (why: Problem) => void) {
    this.dryRun = dryRun
    this.#deps = deps
    this.#files = new Sightings(deps.store.disk)
    this.#failed = failed
  }

  /** Takes up the last watcher's histories. To be called before the first pass and the first heartbeat. */
  async follow(workers: ReadonlyMap<string, Watched>): Promise<void> {
    const { disk, registry } = this.#deps.store
    const [last, records] = [await readHeartbeat(disk).unwrapOr(undefined), await registry.read()]
    const stored = new Sightings(disk)
    for (const name of await stored.names().unwrapOr([])) {
      if (records.isOk() && !records.value.has(name)) this.#unwritten.add(name)
      else this.#earlier.set(name, withoutWatcher(await stored.read(name).unwrapOr(undefined), last))
    }
    this.#workers = workers
  }

  sightings(): Map<string, Sighting | undefined> {
    return new Map([...this.#workers.keys()].map((name) => [name, this.#entries.get(name)?.sighting]))
  }

  /** Adds this publisher to those that hear of each step. */
  listening<T extends Reporter>(reporter: T): T {
    const note = (name: string, change: (steps: PassSoFar) => PassSoFar): void => {
      const entry = this.#caughtUp(name)
      if (entry) this.#publish(name, Object.assign(entry, { steps: change(entry.steps) }))
    }
    const hooks: Reporter = {
      stepStarted: (name, step) => {
        note(name, (steps) => afterStart(steps, step))
        reporter.stepStarted?.(name, step)
      },
      stepEnded: (name, ran, why) => {
        if (!ran.failed) note(name, (steps) => afterSuccess(steps, ran.step))
        reporter.stepEnded?.(name, ran, why)
      },
    }
    return { ...reporter, ...hooks }
  }

  /** Notices the passes and checks that have ended, and writes a few files. */
  async tick(writes = WRITES_PER_TICK): Promise<void> {
    for (const name of this.#workers.keys()) this.#caughtUp(name)
    for (const name of this.#entries.keys())
      if (!this.#workers.has(name) && this.#entries.delete(name)) this.#unwritten.add(name)
    for (const name of [...this.#unwritten].slice(0, writes)) {
      this.#unwritten.delete(name)
      if (this.dryRun) continue
      const { sighting } = this.#entries.get(name) ?? {}
      const written = await (sighting ? this.#files.write(name, sighting) : this.#files.remove(name))
      if (written.isErr() && !this.#isFailing) this.#failed(written.error)
      this.#isFailing = written.isErr()
    }
  }

  #caughtUp(name: string): Entry | undefined {
    const worker = this.#workers.get(name)
    if (!worker) return undefined
    const { view, checks, plan, passes } = worker
    const now = this.#deps.clock.now()
    const entry = this.#entries.get(name) ?? this.#enter(name, worker, now)
    const isNews = passes !== entry.passes || checks !== entry.checks
    if (isNews) {
      const seen = view
        ? seenIn(this.#deps, name, { ...view, checks })
        : unseen(now, "the last pass failed, and the watcher's log says why")
      entry.lastPass = { ...seen, plan: plan && pendingSteps(plan) }
      if (passes !== entry.passes) entry.steps = NO_STEPS
      Object.assign(entry, { passes, checks, running: view?.record.running ?? true })
    }
    if (isNews || (entry.outage && now > entry.outage.until)) this.#publish(name, entry)
    return entry
  }

  #enter(name: string, { checks }: Watched, now: number): Entry {
    const lastPass = { at: now, urls: {}, conditions: [] }
    const entry = {
      passes: 0,
      checks,
      lastPass,
      running: true,
      steps: NO_STEPS,
      history: this.#earlier.get(name) ?? [],
    }
    this.#earlier.delete(name)
    this.#entries.set(name, entry)
    return entry
  }

  #publish(name: string, entry: Entry): void {
    const now = this.#deps.clock.now()
    const actual = during(entry.lastPass, entry.steps)
    const span = spanOf(now, actual, entry.running)
    const history = extended(entry.history, span)
    if (span.readiness === 'down' && history !== entry.history) entry.outage = { seen: actual, until: now + SHOWN_MS }
    else if (entry.outage && now > entry.outage.until) entry.outage = undefined
    entry.history = history
    const seen = span.readiness === 'ready' ? (entry.outage?.seen ?? actual) : actual
    const sighting = { pid: process.pid, seen, history }
    if (same(sighting, entry.sighting)) return
    entry.sighting = sighting
    this.#unwritten.add(name)
  }
}
