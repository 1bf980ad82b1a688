import { err, ok, type Result } from 'neverthrow'
import type { Desired, Range, ResolvedSpec } from '../model/desired.ts'
import { historyOf } from '../model/handover.ts'
import type { ObservedState } from '../model/observed.ts'
import { problem, type Problem } from '../model/problem.ts'
import { heldPorts, portHolders, type Records, type SandboxRecord } from '../model/record.ts'
import { requireKnown, type Observation, ifPresent } from '../model/observation.ts'
import { compare, mapValues } from '../model/values.ts'

/** A hold on a port by something other than our registry. */
export interface Claim {
  port: number
  by: string
  /** Set when the holder is that sandbox's own forward. */
  sandbox?: string
  /** True when the port cannot be bound right now. */
  bound?: boolean
  /** Only a preference: `sandbox` had the port under this name when it was backed up. */
  former?: string
}

export type Allocation = Result<Record<string, number>, Problem>

interface Request {
  sandbox: string
  name: string
  pinned?: number
  range: Range
}

/**
 * Decides the ports of the whole host at once. A recorded port stays, pinned ones come next, then those of backups,
 * and the rest go to the lowest free port in the order of names. `others` are not being applied now: they only keep their
 * pins clear.
 */
export function allocatePorts(
  wanted: Desired[],
  others: Desired[],
  records: Records,
  claims: Observation<Claim[]>,
): Map<string, Allocation> {
  const known = ifPresent(claims) ?? []
  const holders = holdersOf(
    records,
    known.filter(({ former }) => !former),
  )
  const results = new Map<string, Allocation>(wanted.map(({ name }) => [name, ok({})]))
  const settle = ({ sandbox, name }: Request, port: Result<number, Problem>): void => {
    const soFar: Allocation = results.get(sandbox) ?? ok({})
    results.set(
      sandbox,
      soFar.andThen((ports) => port.map((number) => ({ ...ports, [name]: number }))),
    )
  }
  const rivals = (port: number, sandbox: string): Claim[] =>
    (holders.get(port) ?? []).filter((claim) => claim.sandbox !== sandbox)

  const automatic: Request[] = []
  for (const request of requestsOf(wanted)) {
    const { sandbox, name, pinned } = request
    const record = records.get(sandbox)
    const recorded = record?.ports[name]
    const collided = (port: number): boolean =>
      !record?.served.includes(port) && rivals(port, sandbox).some(({ bound }) => bound)

    if (pinned && record && heldPorts(record).includes(pinned)) settle(request, ok(pinned))
    else if (pinned)
      settle(
        request,
        requireKnown(claims).andThen(() => takePinned(pinned, rivals(pinned, sandbox), records)),
      )
    else if (recorded && (claims.is === 'unknown' || !collided(recorded))) settle(request, ok(recorded))
    else if (claims.is === 'unknown') settle(request, err(claims.why))
    else automatic.push(request)
  }

  for (const { sandbox, pinned } of requestsOf([...wanted, ...others])) {
    if (pinned && !holders.has(pinned)) holders.set(pinned, [{ port: pinned, by: `sandbox ${sandbox} (pinned)` }])
  }
  const preferred = known.filter(({ former }) => former)
  const keepsFormer = (request: Request): boolean => {
    const { sandbox, name, range } = request
    const claim = preferred.find((each) => each.sandbox === sandbox && each.former === name)
    if (!claim || claim.port < range[0] || claim.port > range[1]) return false
    // OpenShell still lists the dead forward of the sandbox that was lost, which is no rival.
    const record = records.get(sandbox)
    if (rivals(claim.port, sandbox).length > 0 || (record && heldPorts(record).includes(claim.port))) return false
    holders.set(claim.port, [claim])
    settle(request, ok(claim.port))
    return true
  }
  const groups = new Map<string, Request[]>()
  for (const request of automatic.filter((each) => results.get(each.sandbox)?.isOk() && !keepsFormer(each))) {
    const key = request.range.join('-')
    groups
      .set(key, groups.get(key) ?? [])
      .get(key)
      ?.push(request)
  }
  for (const requests of groups.values()) {
    const free = takeFree(requests, holders)
    requests.forEach((request, index) =>
      settle(
        request,
        free.map((ports) => ports[index] ?? 0),
      ),
    )
  }
  return results
}

/**
 * The recorded ports, if all have served and still match the spec; no allocation is needed then. Otherwise undefined.
 */
export function settledPorts({ ports }: Desired, record: SandboxRecord): Record<string, number> | undefined {
  const recorded = mapValues(ports, (_, name) => record.ports[name] ?? 0)
  const stays = ([name, port]: [string, number]): boolean =>
    record.served.includes(port) && (ports[name]?.pinned ?? port) === port
  return Object.entries(recorded).every(stays) ? recorded : undefined
}

/** The ports in the backup that a sandbox would start from, as preferences for `allocatePorts`. */
export function formerClaims({ desired: { name }, backup }: ResolvedSpec, view?: ObservedState): Claim[] {
  const listed = (view?.backups && ifPresent(view.backups)) ?? []
  const { ports = {} } = historyOf(listed, backup?.host ?? '').at(-1) ?? {}
  return Object.entries(ports).map(([former, port]) => ({
    port,
    former,
    sandbox: name,
    by: `sandbox ${name} (planned)`,
  }))
}

const requestsOf = (all: Desired[]): Request[] =>
  all
    .flatMap(({ name: sandbox, ports }) => Object.entries(ports).map(([name, port]) => ({ sandbox, name, ...port })))
    .sort((a, b) => compare(a.sandbox, b.sandbox) || compare(a.name, b.name))

function holdersOf(records: Records, claims: Claim[]): Map<number, Claim[]> {
  const ours = portHolders(records).map(([port, sandbox]) => ({ port, sandbox, by: `sandbox ${sandbox}` }))
  const holders = new Map<number, Claim[]>()
  for (const claim of [...ours, ...claims]) holders.set(claim.port, [...(holders.get(claim.port) ?? []), claim])
  return holders
}

function takePinned(port: number, [rival]: Claim[], records: Records): Result<number, Problem> {
  if (!rival) return ok(port)
  const next =
    rival.sandbox && records.has(rival.sandbox)
      ? `Move the port in two steps: pin ${rival.sandbox} to a free port and apply, then pin this sandbox to ${port}.`
      : 'Free the port, or pin another.'
  return err(problem('ports.taken', `pinned port ${port} is held by ${rival.by}`, next))
}

/** All of one range's requests get a port, or none does. */
function takeFree(requests: Request[], holders: Map<number, Claim[]>): Result<number[], Problem> {
  const [first, last] = requests[0]?.range ?? [0, 0]
  const free: number[] = []
  for (let port = first; port <= last && free.length < requests.length; port++) if (!holders.has(port)) free.push(port)

  if (free.length < requests.length) {
    const held = [...holders]
      .filter(([port]) => port >= first && port <= last)
      .sort(([a], [b]) => a - b)
      .map(([port, [claim]]) => `${port} by ${claim?.by}`)
    const shown = held.length > 40 ? [...held.slice(0, 40), `${held.length - 40} more`] : held
    const counts = `${requests.length} needed, ${free.length} free`
    const message = `not enough ports in ${first}-${last} (${counts})${held.length ? `; held: ${shown.join(', ')}` : ''}`
    return err(problem('ports.exhausted', message, 'Free some ports, or widen portRanges in a Host document.'))
  }
  free.forEach((port, index) => holders.set(port, [{ port, by: `sandbox ${requests[index]?.sandbox} (planned)` }]))
  return ok(free)
}
