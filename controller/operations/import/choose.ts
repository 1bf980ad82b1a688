// Which of the sandboxes that run can be imported into a folder, and why the others cannot.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { err, ok, ResultAsync, safeTry } from 'neverthrow'
import type { Desired, ResolvedSpec } from '../../../reconcilers/model/desired.ts'
import type { Problem } from '../../../reconcilers/model/problem.ts'
import { describeLocation, type Location, portHolders, type Records } from '../../../reconcilers/model/record.ts'
import { same } from '../../../reconcilers/model/values.ts'
import type { AsyncResult } from '../../util/result.ts'
import { locationAt } from '../../engine/locations.ts'
import type { RunContext } from '../../engine/context.ts'
import type { Specs } from '../../sources/specs/load.ts'
import { resolveSpecs } from '../../engine/resolve.ts'
import type { Dependencies } from '../../engine/dependencies.ts'
import { findCandidates } from './candidates.ts'
import { type Candidate, skipped } from './examine.ts'
import { resolveConflicts } from './conflicts.ts'

export interface Scope {
  gateway?: string[]
  workspace?: string
  name?: string[]
  agent?: string
}

export function chooseCandidates(
  context: RunContext,
  specs: Specs,
  folder: string,
  options: Scope,
  env: NodeJS.ProcessEnv,
): AsyncResult<{ winners: Candidate[]; problems: Problem[] }> {
  return safeTry(async function* () {
    const { deps } = context
    const records = yield* deps.store.registry.read()
    const { resolvedSpecs } = yield* resolveSpecs(context, specs, env)
    const declared = new Map(resolvedSpecs.map((resolvedSpec) => [resolvedSpec.desired.name, resolvedSpec.desired]))

    const isWanted = (name: string, place: Location, id?: string): boolean =>
      (options.name?.includes(name) ?? true) &&
      (options.gateway?.includes(place.gateway) ?? true) &&
      !(same(records.get(name)?.place, place) && (!id || records.get(name)?.sandbox?.id === id)) &&
      !(declared.get(name)?.adopt && same(declared.get(name)?.place, place))
    const locations = await placesToSearch(deps, specs, resolvedSpecs, options)
    const found = yield* findCandidates(
      { deps, agents: specs.agents, host: specs.host, agent: options.agent, isWanted },
      locations.unwrapOr([]),
    )
    if (locations.isErr() && found.candidates.length + found.problems.length === 0) return err(locations.error)

    const problems = found.problems
    const free = found.candidates.filter((each) => {
      const obstacle = obstacleTo(each, declared.get(each.name), records, specs, folder)
      if (obstacle) problems.push(skipped(each.name, obstacle))
      return !obstacle
    })
    const taken = new Map([
      ...resolvedSpecs.flatMap(({ desired }) =>
        Object.values(desired.ports).map(({ pinned = 0 }) => [pinned, desired.name] as const),
      ),
      ...portHolders(records),
    ])
    const { winners, problems: clashes } = resolveConflicts(free, taken)
    return ok({ winners, problems: [...problems, ...clashes] })
  })
}

/** The gateways that were asked for; or else those that the specs use, and the Host's or the selected one. */
function placesToSearch(
  deps: Dependencies,
  { host }: Specs,
  resolvedSpecs: ResolvedSpec[],
  options: Scope,
): AsyncResult<Location[]> {
  const workspace = options.workspace ?? host.openshell?.workspace
  const at = (gateway = host.openshell?.gateway): AsyncResult<Location> => locationAt(deps, { gateway, workspace })
  if (options.gateway) return ResultAsync.combine(options.gateway.map((gateway) => at(gateway)))
  const used = resolvedSpecs.map(({ desired }) => desired.place)
  return at()
    .map((place) => [place, ...used])
    .orElse((why) => (used.length > 0 ? ok(used) : err(why)))
}

function obstacleTo(
  { name, place, ours, agent }: Candidate,
  desired: Desired | undefined,
  records: Records,
  specs: Specs,
  folder: string,
): string | undefined {
  if (records.has(name))
    return `the registry holds another sandbox of this name than that on ${describeLocation(place)}`
  const other = specs.elsewhere.find((each) => each.name === name)
  if (other) return `its name is that of a sandbox on host ${other.host}`
  if (!desired && specs.sandboxes.some((each) => each.name === name)) {
    return `it has a spec already, which needs "openshell: { gateway: ${place.gateway} }"`
  }
  if (!desired)
    return existsSync(join(folder, `${name}.yaml`)) ? `${join(folder, `${name}.yaml`)} already exists` : undefined
  if (!same(desired.place, place))
    return `it is on ${describeLocation(place)}, and its spec says ${describeLocation(desired.place)}`
  if (desired.agent !== agent) return `it runs ${agent}, and its spec says ${desired.agent}`
  return ours ? undefined : 'it has a spec already, which needs "adopt: true"'
}
