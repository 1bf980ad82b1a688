import { ResultAsync } from 'neverthrow'
import { nemoclawPorts } from '../../../agents/shared/nemoclaw.ts'
import type { Claim } from '../../../reconcilers/fleet/allocate.ts'
import { type Location, portHolders, type Records } from '../../../reconcilers/model/record.ts'
import { type Observation, observationOf } from '../../../reconcilers/model/observation.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { NemoclawEntry } from '../../host/nemoclaw.ts'
import type { ForwardRow } from '../../runtimes/runtime.ts'
import type { Dependencies } from '../dependencies.ts'
import type { Listener } from '../../host/listener.ts'
import type { HostCache } from './host-cache.ts'
import { leadsTo } from './tunnels.ts'

/** Lists the holder of each port. The registry is read last, so that a forward that was just started has its record. */
export function portUsage(
  deps: Dependencies,
  from: HostCache,
  locations: Location[],
): AsyncResult<{ records: Records; claims: Observation<Claim[]> }> {
  const rows = ResultAsync.combine(locations.map((place) => from.forwardList(place)))
  const outside = ResultAsync.fromSafePromise(ResultAsync.combine([from.nemoclaw(), rows, from.listeners(locations)]))
  return outside.andThen((found) =>
    deps.store.registry
      .read()
      .map((records) => ({ records, claims: observationOf(found.map((each) => claimsOf(records, ...each))) })),
  )
}

function claimsOf(records: Records, nemoclaw: NemoclawEntry[], lists: ForwardRow[][], listeners: Listener[]): Claim[] {
  const rows = lists.flat()
  const byId = new Map([...records].map(([name, record]) => [record.sandbox?.id, name]))
  const byPort = new Map(portHolders(records))
  const ownerOf = (listener: Listener): string | undefined => {
    const { port, tunnel } = listener
    const name = (tunnel?.sandboxId ? byId.get(tunnel.sandboxId) : byPort.get(port)) ?? ''
    const record = records.get(name)
    return record && !tunnel?.service && leadsTo(listener, { ...record, name, id: record.sandbox?.id }, rows)
      ? name
      : undefined
  }
  return [
    ...nemoclaw.flatMap(({ name, row }) =>
      nemoclawPorts(row).map((port) => ({ port, by: `NemoClaw's sandbox ${name}` })),
    ),
    ...rows.map(({ port, sandbox }) => ({ port, sandbox, by: `a forward of sandbox ${sandbox}` })),
    ...listeners.map((listener) => ({
      port: listener.port,
      bound: true,
      sandbox: ownerOf(listener),
      by: 'another process on this host',
    })),
  ]
}
