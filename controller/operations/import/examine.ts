// Detects the agent and the ports of a running sandbox.
import { err, ok, type Result } from 'neverthrow'
import { released } from '../../../agents/catalog/released.ts'
import type { Reply } from '../../../agents/shared/protocol.ts'
import { nemoclawAgent } from '../../../agents/shared/nemoclaw.ts'
import { type Problem, warning } from '../../../reconcilers/model/problem.ts'
import type { Location } from '../../../reconcilers/model/record.ts'
import { rangeOf } from '../../../reconcilers/spec/valid-spec.ts'
import { type HostSpec, sandboxName } from '../../../reconcilers/spec/schema.ts'
import { getOwn, unique } from '../../../reconcilers/model/values.ts'
import { OWNER_LABEL, VERSION_LABEL } from '../../../reconcilers/model/observed.ts'
import type { NemoclawEntry } from '../../host/nemoclaw.ts'
import type { HostCache } from '../../engine/observe/host-cache.ts'
import { leadsTo } from '../../engine/observe/tunnels.ts'
import type { SandboxSummary } from '../../runtimes/runtime.ts'
import type { Specs } from '../../sources/specs/load.ts'
import { conform } from '../../util/format.ts'
import type { Dependencies } from '../../engine/dependencies.ts'
import type { Listener } from '../../host/listener.ts'
import { inspectCandidate } from './inspect.ts'

export interface Candidate {
  name: string
  place: Location
  /** Absent where only NemoClaw's registry could be asked. */
  id?: string
  /** It carries our label, from a state folder that is gone. */
  ours: boolean
  running: boolean
  agent: string
  /** The version of a built-in agent, if sandkeeper built the sandbox's image. */
  version?: string
  ports: Record<string, { port: number; bind: string }>
  /** The ports on which its forwards listen now. */
  forwarded: number[]
  /** The processes that sandkeeper launched in the sandbox, as the helper reports them. */
  discovered?: Reply<'discover'>
  container?: string
}

export interface Search {
  deps: Dependencies
  agents: Specs['agents']
  host: HostSpec
  /** For a sandbox that does not show its agent. */
  agent?: string
  /** Whether a sandbox needs importing at all. */
  isWanted(name: string, place: Location, id?: string): boolean
}

export interface Discovered {
  name: string
  place: Location
  listed?: SandboxSummary
  row?: NemoclawEntry['row']
}

export async function examine(
  search: Search,
  from: HostCache,
  listeners: Listener[],
  sighting: Discovered,
): Promise<Result<Candidate, Problem>> {
  const { name, place, listed, row } = sighting
  const { deps, agents, host } = search
  if (conform(sandboxName, name).isErr()) return err(skipped(name, `a spec needs ${sandboxName.title}`))
  const listedForwards = await from.forwardList(place).unwrapOr([])
  const tunnels = listeners.flatMap((listener) =>
    listener.tunnel && leadsTo(listener, { name, id: listed?.id, place }, listedForwards)
      ? [{ port: listener.port, bind: listener.tunnel.bind }]
      : [],
  )
  const rows = listedForwards.filter(({ sandbox, alive }) => sandbox === name && !alive)
  const forwards = [...tunnels, ...rows]
  const container = (await from.containers(place).unwrapOr(undefined))?.get(listed?.id ?? '')?.[0]?.id
  const peer = await inspectCandidate(
    deps.runtime(place),
    name,
    { ready: listed?.phase === 'Ready', container },
    agents,
  )

  const within = (agent: string, process: string): number[] => {
    const definition = agents.get(agent)
    const [first, last] = definition ? rangeOf(agent, definition, host, process) : [0, 0]
    return unique(forwards.map(({ port }) => port).filter((port) => port >= first && port <= last))
  }
  const only = <T>(items: T[]): T | undefined => (items.length === 1 ? items[0] : undefined)
  const registered = row && nemoclawAgent(row)
  const agent =
    registered?.agent ??
    only(peer.agents) ??
    search.agent ??
    [...agents.keys()].find((each) => within(each, 'api').length > 0)
  const definition = agents.get(agent ?? '')
  if (!agent || !definition) {
    const why = agent ? `there is no agent "${agent}"` : 'nothing shows which agent it runs'
    return err(
      skipped(name, why, `Declare a kind: Agent if need be, and run: sandkeeper import --name ${name} --agent AGENT`),
    )
  }

  const announced = await peer.apiPort(definition.manifest)
  const ports = Object.keys(definition.manifest.processes).flatMap((process) => {
    const seen = process === 'api' ? announced : undefined
    const lone = process === 'api' ? only(unique(forwards.map(({ port }) => port))) : undefined
    const port =
      peer.discovered?.launches[process]?.port ??
      seen ??
      registered?.ports[process] ??
      only(within(agent, process)) ??
      lone
    const bind = forwards.find((each) => each.port === port)?.bind ?? '127.0.0.1'
    return port ? [[process, { port, bind }] as const] : []
  })
  return ok({
    name,
    place,
    id: listed?.id,
    ours: listed?.labels[OWNER_LABEL] !== undefined,
    running: listed?.phase === 'Ready' || (listed?.phase !== 'Stopped' && !row?.stopped),
    agent,
    version: (listed?.labels[VERSION_LABEL] ?? getOwn(released, agent)?.version) || undefined,
    ports: Object.fromEntries(
      ports.filter(([, { port }], index) => ports.findIndex((each) => each[1].port === port) === index),
    ),
    forwarded: tunnels.map(({ port }) => port),
    discovered: peer.discovered,
    container,
  })
}

export const skipped = (sandbox: string, why: string, next?: string): Problem => ({
  ...warning('import.skipped', `not imported: ${why}`, next),
  sandbox,
})
