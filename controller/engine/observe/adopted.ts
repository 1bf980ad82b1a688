import { ok } from 'neverthrow'
import type { Reply } from '../../../agents/shared/protocol.ts'
import type { Desired } from '../../../reconcilers/model/desired.ts'
import { portHolders, type Records } from '../../../reconcilers/model/record.ts'
import { observationOf } from '../../../reconcilers/model/observation.ts'
import { weakMemoize } from '../../../reconcilers/model/values.ts'
import { isReachable, type AdoptedAgent, type ObservedState } from '../../../reconcilers/model/observed.ts'
import { inspectionMs, markerOf } from '../guest-requests.ts'
import type { Dependencies } from '../dependencies.ts'
import type { HostCache } from './host-cache.ts'

/** Observes an adopted sandbox's agent. Nothing is written there. */
export async function observeAdopted(
  deps: Dependencies,
  from: HostCache,
  view: ObservedState,
  desired: Desired,
): Promise<AdoptedAgent> {
  const { name, manifest, heal } = desired
  const { place, ports } = view.record
  const processes = Object.entries(desired.ports).flatMap(([process, { pinned = ports[process] }]) =>
    pinned || process === 'api' ? [{ port: pinned, health: manifest.processes[process]?.health ?? '/' }] : [],
  )
  const request = { marker: markerOf(desired, desired.ports.api?.pinned ?? ports.api), processes, heal }
  const [reply, rows, entries, records] = await Promise.all([
    isReachable(view) ? deps.runtime(place).guest(name, 'supervised', request, inspectionMs(desired)) : ok(undefined),
    from.forwardList(place).unwrapOr([]),
    from.nemoclaw().unwrapOr([]),
    from.records().unwrapOr<Records>(new Map()),
  ])
  const isNemoclaws = entries.some((entry) => entry.name === name && entry.gateway === place.gateway)
  return {
    inside: observationOf<Reply<'supervised'>>(reply),
    // A row in the list, even a dead one, shows a NemoClaw from before it used `forward service`.
    service: isNemoclaws && rows.every(({ sandbox }) => sandbox !== name),
    holders: holdersOf(records),
  }
}

const holdersOf = weakMemoize((records: Records): AdoptedAgent['holders'] => Object.fromEntries(portHolders(records)))
