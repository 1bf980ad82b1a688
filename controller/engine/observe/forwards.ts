import { err, ok, Result } from 'neverthrow'
import { reach } from '../../../reconcilers/status/conditions.ts'
import type { Desired } from '../../../reconcilers/model/desired.ts'
import type { SandboxRecord } from '../../../reconcilers/model/record.ts'
import { observationOf, ifPresent } from '../../../reconcilers/model/observation.ts'
import type { Problem } from '../../../reconcilers/model/problem.ts'
import { getOwn } from '../../../reconcilers/model/values.ts'
import { answersInside, type Forward, ownId, type ObservedState } from '../../../reconcilers/model/observed.ts'
import type { Machine, Dependencies } from '../dependencies.ts'
import type { Listener } from '../../host/listener.ts'
import type { HostCache } from './host-cache.ts'
import { leadsTo } from './tunnels.ts'

const RETRY_MS = 300

/** The agent may only have turned busy between two probes, so a suspect tunnel is probed again, inside and out. */
export async function withForwards(
  deps: Dependencies,
  from: HostCache,
  before: ObservedState,
  desired: Desired,
  observeInside: () => Promise<Partial<ObservedState>>,
): Promise<ObservedState> {
  const probe = async (view: ObservedState): Promise<ObservedState> => ({
    ...view,
    forwards: observationOf(await observeForwards(deps, from, view, desired)),
  })
  const first = await probe(before)
  const suspect = ifPresent(first.forwards)?.ours.some(({ port, answers }) => !answers && answersInside(first, port))
  return suspect ? probe({ ...first, ...(await observeInside()) }) : first
}

/** Uses the holder of each socket, not the runtime's list. Only a tunnel that is proven ours is probed. */
async function observeForwards(
  deps: Dependencies,
  from: HostCache,
  view: ObservedState,
  desired: Desired,
): Promise<Result<{ ours: Forward[]; foreignPorts: number[] }, Problem>> {
  const { name, heal } = desired
  const { place } = view.record
  const probe = async (port: number, bind: string): Promise<Forward> => {
    // If the process answers inside, a failure here restarts the tunnel, so the probe is repeated first.
    const tries = answersInside(view, port) ? heal.failures : 1
    for (let tried = 1; tried <= tries; tried++) {
      if (await answersThrough(deps.host, { port, bind }, desired, view.record)) return { port, bind, answers: true }
      if (tried < tries) await deps.clock.sleep(RETRY_MS)
    }
    return { port, bind, answers: false }
  }

  // A list that cannot be read makes the forwards unknown: `forward start` and `stop` depend on its records.
  const lists = Result.combine(await Promise.all([from.forwardList(place), from.listeners([place])]))
  if (lists.isErr()) return err(lists.error)
  const [rows, listeners] = lists.value
  const owner = { name, id: ownId(view), place, tunnels: view.record.tunnels }
  // A `forward service` process has only a name to go by, so it counts only for a sandbox that is adopted and there.
  const isAdopted = ifPresent(view.sandbox)?.owner === 'adopted'
  const isOurs = (each: Listener): boolean => (isAdopted || !each.tunnel?.service) && leadsTo(each, owner, rows)
  const tunnels = listeners.flatMap((each) =>
    each.tunnel && isOurs(each) ? [{ port: each.port, ...each.tunnel }] : [],
  )
  const ours = await Promise.all(
    tunnels.map(async ({ port, bind, pid, startTime, service }) => ({
      ...(await probe(port, bind)),
      tunnel: { pid, startTime },
      ...(service && { service: true, endpoint: service.endpoint }),
    })),
  )
  return ok({ ours, foreignPorts: listeners.filter((each) => !isOurs(each)).map(({ port }) => port) })
}

/** One request to the health path of whichever process has the port. */
export async function answersThrough(
  host: Machine,
  { port, bind }: Pick<Forward, 'port' | 'bind'>,
  desired: Desired,
  record: SandboxRecord,
): Promise<boolean> {
  const path = getOwn(desired.manifest.processes, processOn(port, desired, record))?.health
  return path !== undefined && host.answers(reach(bind), port, path, desired.adopt)
}

function processOn(port: number, desired: Desired, { ports, applied }: SandboxRecord): string {
  const recorded = [...Object.entries(ports), ...Object.entries(applied?.ports ?? {})].find(
    (entry) => entry[1] === port,
  )
  if (recorded || !desired.adopt) return recorded?.[0] ?? ''
  const wanted = Object.entries(desired.ports).find(([, { pinned, range }]) =>
    pinned ? pinned === port : port >= range[0] && port <= range[1],
  )
  return wanted?.[0] ?? ''
}
