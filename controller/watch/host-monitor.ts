// Ends a worker's back-off as soon as its gateway or container engine returns, or its sandbox changes phase.
import { ifPresent } from '../../reconcilers/model/observation.ts'
import { IN_TRANSIT, type ObservedState } from '../../reconcilers/model/observed.ts'
import { describeLocation, type Location } from '../../reconcilers/model/record.ts'
import { same } from '../../reconcilers/model/values.ts'
import type { Dependencies } from '../engine/dependencies.ts'
import { probeHost } from '../engine/observe/host-probe.ts'
import type { Worker } from './worker.ts'

/** While the host is unavailable, or a sandbox is between two phases. */
const FAST_POLL_MS = 1000
const POLLS_PER_RESYNC = 6

/** What the gateway and the engine say of one sandbox. Both `id` and `phase` are absent for an unlisted one. */
interface HostState {
  isAvailable: boolean
  id?: string
  phase?: string
}

const UNAVAILABLE: HostState = { isAvailable: false }

function getObservedState({ sandbox, container }: ObservedState): HostState {
  const { id, phase } = ifPresent(sandbox) ?? {}
  return sandbox.is === 'unknown' || container.is === 'unknown' ? UNAVAILABLE : { isAvailable: true, id, phase }
}

interface Waiting {
  name: string
  worker: Worker
  view: ObservedState
}

export interface HostMonitorOptions {
  workers: ReadonlyMap<string, Worker>
  newDeps(): Dependencies
  /** Called before workers are woken. */
  onChange(): void
  onError(error: unknown): void
}

/** Polls only the locations at which a worker is backing off, with one list for all of them. */
export class HostMonitor {
  readonly #options: HostMonitorOptions
  /** By location, when the last poll began. Infinity while it is in progress. */
  readonly #polledAt = new Map<string, number>()
  readonly #lastPolled = new WeakMap<Worker, HostState>()
  /** They cache the gateway's details, or the failure to get them, so they are dropped after a failure. */
  #deps?: Dependencies

  constructor(options: HostMonitorOptions) {
    this.#options = options
  }

  tick(now: number, resyncMs: number): void {
    for (const worker of this.#options.workers.values()) if (worker.state === 'healthy') this.#lastPolled.delete(worker)
    const waiting = [...this.#options.workers].flatMap(([name, worker]): Waiting[] =>
      worker.view && worker.state === 'backingOff' ? [{ name, worker, view: worker.view }] : [],
    )
    for (const [key, group] of Map.groupBy(waiting, ({ view }) => describeLocation(view.record.place))) {
      const isUnsettled = group.some(({ worker, view }) =>
        [getObservedState(view), this.#lastPolled.get(worker)].some(
          (state) => state && (!state.isAvailable || IN_TRANSIT.includes(`${state.phase}`)),
        ),
      )
      const polledAt = this.#polledAt.get(key) ?? 0
      const intervalMs = isUnsettled ? FAST_POLL_MS : Math.max(FAST_POLL_MS, resyncMs / POLLS_PER_RESYNC)
      if (!group[0] || polledAt === Infinity || Math.abs(now - polledAt) < intervalMs) continue
      this.#polledAt.set(key, Infinity)
      void this.#poll(group[0].view.record.place, group)
        .catch((error: unknown) => this.#options.onError(error))
        .finally(() => this.#polledAt.set(key, now))
    }
  }

  async #poll(location: Location, group: Waiting[]): Promise<void> {
    this.#deps ??= this.#options.newDeps()
    const listed = await probeHost(this.#deps.runtime(location))
    if (listed.isErr()) this.#deps = undefined
    const byName = new Map(listed.unwrapOr([]).map((sandbox) => [sandbox.name, sandbox]))

    const changed = group.filter(({ name, worker, view }) => {
      // A pass that began meanwhile may have seen something newer than this list.
      if (worker.view !== view || worker.state !== 'backingOff') return false
      const { id, phase } = byName.get(name) ?? {}
      const [current, last] = [
        listed.isOk() ? { isAvailable: true, id, phase } : UNAVAILABLE,
        this.#lastPolled.get(worker),
      ]
      this.#lastPolled.set(worker, current)
      const [observed, hasReturned] = [getObservedState(view), last?.isAvailable === false]
      // Each difference wakes a worker once, since a pass may never come to agree with the list.
      const differs = !same(current, observed) && !same(current, last)
      return current.isAvailable && (hasReturned || differs)
    })
    if (changed.length > 0) this.#options.onChange()
    for (const { worker } of changed) worker.send('HOST_CHANGED')
  }
}
