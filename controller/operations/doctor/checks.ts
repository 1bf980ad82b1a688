// All of doctor's checks, in order. They change nothing.
import { platform } from 'node:os'
import { ok } from 'neverthrow'
import type { ResolvedSpec } from '../../../reconcilers/model/desired.ts'
import { warning } from '../../../reconcilers/model/problem.ts'
import { describeLocation, type Location, type Records } from '../../../reconcilers/model/record.ts'
import type { AsyncResult } from '../../util/result.ts'
import { locationAt, locationsInUse } from '../../engine/locations.ts'
import type { Specs } from '../../sources/specs/load.ts'
import type { Dependencies } from '../../engine/dependencies.ts'
import { type Diagnosis, faulty } from './diagnosis.ts'
import { checkOpenShell, checkPlace, checkPorts } from './fleet.ts'
import { checkLocalAgents } from './local-agents.ts'
import { checkLingering, checkProgram } from './machine.ts'
import { checkModelServers } from './model-servers.ts'
import { checkRequirements } from './requirements.ts'
import { readIntents } from './self-test/intents.ts'

/** The gateways of the specs and of the registry, or else the one that a first sandbox would be on. */
export function gatewaysInUse(
  deps: Dependencies,
  { host }: Specs,
  resolvedSpecs: ResolvedSpec[],
): AsyncResult<Location[]> {
  return deps.store.registry
    .read()
    .orElse(() => ok<Records>(new Map()))
    .map((records) => locationsInUse(records, resolvedSpecs).filter(({ runtime }) => runtime === 'openshell'))
    .andThen((locations) =>
      locations.length > 0 ? ok(locations) : locationAt(deps, host.openshell).map((place) => [place]),
    )
}

export async function checkRuntime(
  deps: Dependencies,
  specs: Specs,
  resolvedSpecs: ResolvedSpec[],
  env: NodeJS.ProcessEnv,
): Promise<Diagnosis[]> {
  const checks: Diagnosis[] = []
  if (specs.host.runtime !== 'local') {
    const openshell = await checkOpenShell()
    checks.push(openshell, checkProgram('ssh', 'forwards and uploads', 'openssh-client'))
    if (openshell.status === 'ok') checks.push(...(await checkGateways(deps, specs, resolvedSpecs, env)))
  }
  return [
    ...checks,
    ...(await checkLocalAgents(resolvedSpecs, env)),
    ...(await checkModelServers(deps, resolvedSpecs)),
    ...(await checkPorts(deps, resolvedSpecs)),
    ...(platform() === 'linux' ? [checkLingering()] : []),
  ]
}

async function checkGateways(
  deps: Dependencies,
  specs: Specs,
  resolvedSpecs: ResolvedSpec[],
  env: NodeJS.ProcessEnv,
): Promise<Diagnosis[]> {
  const locations = await gatewaysInUse(deps, specs, resolvedSpecs)
  if (locations.isErr()) return [faulty('gateway', locations.error, 'Run: openshell gateway list')]
  const checks = locations.value.flatMap((place) => [
    checkPlace(deps, place, resolvedSpecs),
    checkRequirements(deps, place, resolvedSpecs, env),
  ])
  return (await Promise.all(checks)).flat()
}

export function checkLeftovers(deps: Dependencies): Promise<Diagnosis[]> {
  const next = 'Unless it still runs, clear it away with: sandkeeper doctor --self-test'
  return readIntents(deps.store.disk).match(
    (intents) =>
      intents.map(({ name, place }) =>
        faulty(
          'leftovers',
          warning('', `a self-test has not cleared ${name} away from ${describeLocation(place)}`, next),
        ),
      ),
    (why) => [faulty('leftovers', why)],
  )
}
