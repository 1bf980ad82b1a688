// What the sandboxes need: OpenShell, its gateways and engine, their images and their ports.
import { builtInAgents } from '../../../agents/catalog/index.ts'
import type { Image, ResolvedSpec } from '../../../reconcilers/model/desired.ts'
import { allocateFleet } from '../../../reconcilers/fleet/fleet.ts'
import { distinct, problem, warning } from '../../../reconcilers/model/problem.ts'
import { isBuilt, repositoryFor } from '../../../reconcilers/model/pushed-images.ts'
import { describeLocation, heldPorts, type Location } from '../../../reconcilers/model/record.ts'
import { ifPresent } from '../../../reconcilers/model/observation.ts'
import { parseRange } from '../../../reconcilers/spec/valid-spec.ts'
import { same, unique } from '../../../reconcilers/model/values.ts'
import { portUsage } from '../../engine/observe/port-usage.ts'
import { createHostCache } from '../../engine/observe/host-cache.ts'
import { locationsInUse } from '../../engine/locations.ts'
import { builderOf } from '../../engine/provide-image.ts'
import { run } from '../../util/run.ts'
import { succeed } from '../../runtimes/openshell/cli.ts'
import { dialectOf } from '../../runtimes/openshell/dialect.ts'
import type { ContainerEngine, SandboxSummary, Runtime } from '../../runtimes/runtime.ts'
import { readIfPresent } from '../../state/disk.ts'
import type { Dependencies } from '../../engine/dependencies.ts'
import { type Diagnosis, faulty, fine } from './diagnosis.ts'

export function checkOpenShell(): Promise<Diagnosis> {
  return succeed(run('openshell', ['--version']))
    .andThrough(({ stdout }) => dialectOf('the openshell program', stdout))
    .match(
      ({ stdout }) => fine('openshell', stdout.trim()),
      (why) => faulty('openshell', why, 'Run: openshell --version'),
    )
}

export async function checkPlace(
  deps: Dependencies,
  place: Location,
  resolvedSpecs: ResolvedSpec[],
): Promise<Diagnosis[]> {
  const runtime = deps.runtime(place)
  const where = describeLocation(place)
  const listed = await runtime.capabilities().andThen(() => runtime.list())
  if (listed.isErr()) {
    return [
      faulty(
        'gateway',
        { ...listed.error, message: `${where}: ${listed.error.message}` },
        `Run: openshell -g ${place.gateway} status`,
      ),
    ]
  }
  const { version } = await runtime.capabilities().unwrapOr({ version: undefined })
  const unversioned = warning(
    '',
    `${where} answers, but does not tell its version`,
    'Try it with: sandkeeper doctor --self-test',
  )
  const gateway = [
    version ? fine('gateway', `${where} answers, and is version ${version}`) : faulty('gateway', unversioned),
    ...(await checkGlobalPolicy(runtime, listed.value, where)),
  ]
  const engine = await runtime.engine().unwrapOr(undefined)
  const containers = await engine?.containers()
  if (containers?.isErr()) return [...gateway, faulty('engine', containers.error, `Run: ${engine?.program} info`)]

  const existing = new Set(listed.value.map(({ name }) => name))
  const here = resolvedSpecs.filter(({ desired }) => same(desired.place, place) && !desired.adopt)
  const due = here.filter(({ desired }) => !existing.has(desired.name))
  const images = [...new Map(due.map(({ desired: { image } }) => [image.tag, image])).values()]
  const registry = engine ? undefined : here[0]?.imageRegistry
  const lacking = `${registry ? '' : 'image builds, '}repairs as root and rescue from Error`
  const none = warning('', `none here serves ${where}, so ${lacking} are unavailable`)
  return [
    ...gateway,
    engine
      ? fine('engine', `${engine.program} answers for ${where}`)
      : faulty('engine', none, 'If the gateway runs on this machine, see: docker info, or podman info'),
    ...(registry ? await checkImageRegistry(runtime, registry, here) : []),
    ...(images.length > 0
      ? await Promise.all(images.map((image) => checkImage(engine, image, registry)))
      : [fine('images', `none is needed on ${where} now`)]),
  ]
}

/** It shows in the policy of any sandbox. */
async function checkGlobalPolicy(runtime: Runtime, listed: SandboxSummary[], where: string): Promise<Diagnosis[]> {
  const witness = listed.find(({ phase }) => phase === 'Ready') ?? listed[0]
  const policy = witness && (await runtime.policy(witness.name))
  if (!policy?.isErr() || policy.error.code !== 'policy.global') return []
  return [faulty('policy', { ...policy.error, message: `${where}: ${policy.error.message}` })]
}

/** For the sandboxes that exist too, since their next replacement needs a push. */
async function checkImageRegistry(runtime: Runtime, registry: string, specs: ResolvedSpec[]): Promise<Diagnosis[]> {
  const built = specs.find(({ desired }) => isBuilt(desired.image))
  if (!built) return []
  const reached = builderOf(runtime).andThrough((builder) => builder.reach(repositoryFor(registry, built.desired)))
  return reached.match(
    ({ program }) => [fine('image-registry', `${program} reaches ${registry}`)],
    (why) => [faulty('image-registry', why, 'See: docker info, or podman info')],
  )
}

async function checkImage(engine: ContainerEngine | undefined, image: Image, registry?: string): Promise<Diagnosis> {
  const { tag, build } = image
  if (registry && isBuilt(image)) return fine('images', `${tag} will be built here, and pushed to ${registry}`)
  if (!engine) {
    const next =
      "Set the Host's imageRegistry, or set image to one that the gateway can pull, and run: sandkeeper doctor"
    return isBuilt(image)
      ? faulty('images', problem('', `${tag} cannot be built without an engine`, next))
      : fine('images', `the gateway pulls ${tag}`)
  }
  const id = await engine.imageId(tag)
  if (id.isErr()) return faulty('images', id.error, `Run: ${engine.program} info`)
  if (id.value || build) return fine('images', `${tag} ${id.value ? 'is here' : 'will be built'}`)
  return faulty('images', warning('', `${tag} is not on this host`, `Run: ${engine.program} pull ${tag}`))
}

export async function checkPorts(deps: Dependencies, resolvedSpecs: ResolvedSpec[]): Promise<Diagnosis[]> {
  const held = await portUsage(deps, createHostCache(deps), locationsInUse(new Map(), resolvedSpecs))
  if (held.isErr()) return [faulty('ports', held.error)]
  const { records, claims } = held.value
  if (claims.is === 'unknown') return [faulty('ports', claims.why, 'Run: openshell forward list')]
  const allocation = allocateFleet({ selected: resolvedSpecs, others: [] }, records, claims)
  const refusals = distinct(
    resolvedSpecs.flatMap(({ desired }) =>
      allocation(desired.name).match(
        () => [],
        (why) => [why],
      ),
    ),
  )
  if (refusals.length > 0)
    return refusals.map((why) => faulty('ports', { ...why, next: `${why.next} See the holders with: ss -ltnp` }))

  const taken = new Set([
    ...(ifPresent(claims) ?? []).map(({ port }) => port),
    ...[...records.values()].flatMap(heldPorts),
  ])
  const wanted = resolvedSpecs.flatMap(({ desired }) =>
    Object.values(desired.ports).map(({ range }) => range.join('-')),
  )
  const ranges =
    wanted.length > 0 ? wanted : [...builtInAgents.values()].map(({ manifest }) => manifest.processes.api?.range ?? '')
  const [low = Infinity, high = 0] =
    readIfPresent('/proc/sys/net/ipv4/ip_local_port_range')?.split(/\s+/).map(Number) ?? []
  return unique(ranges).map((range) => {
    const [first, last] = parseRange(range)
    const free = last - first + 1 - [...taken].filter((port) => port >= first && port <= last).length
    if (first > high || last < low) return fine('ports', `${range} has ${free} free`)
    const next = `Move it with portRanges, or run: sudo sysctl net.ipv4.ip_local_reserved_ports=${range}`
    return faulty('ports', warning('', `outgoing connections may take ports of ${range}`, next))
  })
}
