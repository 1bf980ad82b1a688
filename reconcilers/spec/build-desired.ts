import type { ConfigEntry, Rendered, Settings } from '../../agents/shared/definition.ts'
import { type Credential, type Desired, type Image, imageTag, type Secret } from '../model/desired.ts'
import { composePolicy } from './compose-policy.ts'
import { settingsFor } from './inspection.ts'
import { admittingMounts, shapeOfMounts } from './mounts.ts'
import { withPackages } from './packages.ts'
import { getInstalledVersion, selectVariant } from '../model/definition.ts'
import { inspected } from '../model/endpoint.ts'
import { describeLocation, type Location } from '../model/record.ts'
import { canonical, compare, digestOf, isObject, mapValues, milliseconds, unique } from '../model/values.ts'
import { portRequest, rangeOf, type ValidSpec } from './valid-spec.ts'
import type { SandboxSpec } from './schema.ts'
import type { SecretReference } from './fields/secret.ts'
import { inferenceChecks } from './expand/inference.ts'
import { expand } from './expand/expand.ts'
import { type Egress } from './expand/expansion.ts'

export interface SpecContext {
  place: Location
  secret: (reference: SecretReference) => Secret
  /** The release of the agent's own image that the sandbox was created with. */
  createdVersion?: string
  /** Leaves out the defaults that were added after the first revisions were stored, and that would change a revision. */
  usesLegacyDefaults?: boolean
}

export function buildDesired(declared: ValidSpec, context: SpecContext): Desired {
  const { place, secret, createdVersion, usesLegacyDefaults } = context
  const { name, spec, agent, host } = declared
  const version = selectVersion(declared, createdVersion)
  const variant = selectVariant(
    agent,
    getInstalledVersion({ image: { tag: '', version }, place, adopt: spec.adopt || undefined }),
  )
  const { services, binaries: variantBinaries = [], startupTimeout = '90s' } = usesLegacyDefaults ? {} : variant
  const { settings, links, secretEnv, aliases } = expand(spec, host, services)
  const rendered = (agent.render ?? renderAsVariables)(settings)
  const { image: base, described, binaries = [] } = imageOf(declared, version, rendered.imageArgs)
  const { image, shape: ofPackages } = withPackages(base, declared)
  const { cpu, memory, gpu } = spec.resources ?? {}
  const resources = { cpu: cpu?.toString(), memory, gpu: gpu || undefined }
  const literals = Object.entries(spec.env ?? {}).filter((entry): entry is [string, string] => !isObject(entry[1]))
  const { failures = 3, interval = '2s', startup = startupTimeout } = spec.heal ?? {}

  return {
    name,
    agent: spec.agent,
    manifest: variant.manifest,
    place,
    shape: {
      ...shapeOf(declared, { place: describeLocation(place), image: described, resources }),
      ...ofPackages,
      ...shapeOfMounts(declared.mounts),
    },
    image,
    resources,
    driverConfig: spec.openshell?.driverConfig,
    mounts: declared.mounts,
    ports: mapValues({ api: 'auto', ...spec.ports } as const, (port, portName) => ({
      ...portRequest(port),
      range: rangeOf(spec.agent, agent, host, portName),
    })),
    serverKey: spec.serverKey && secret(spec.serverKey),
    env: { ...Object.fromEntries(literals), ...rendered.env },
    secretEnv: mapValues(secretEnv, secret),
    unset: unique(rendered.unset).sort(),
    accessVariables: unique(rendered.accessVariables ?? []).sort(),
    aliases,
    proxyVariable: rendered.proxyVariable,
    credentials: links
      .flatMap((link) => credentialsOf(declared, link, links, secret))
      .sort((a, b) => compare(a.variable, b.variable)),
    providers: unique(spec.providers ?? []).sort(),
    policy: composePolicy(admittingMounts(declared), links, unique([...binaries, ...variantBinaries])),
    config: [...leavesOf(spec.agentConfig ?? {}), ...rendered.config].sort((a, b) =>
      compare(a.path.join('.'), b.path.join('.')),
    ),
    files: declared.files,
    heal: { failures, intervalMs: milliseconds(interval), startupMs: milliseconds(startup) },
    checks: checksOf(spec, settings),
    readOnlyConfig: spec.readOnlyConfig ?? false,
    snapshots: snapshotsOf(declared),
    adopt: spec.adopt || undefined,
    cloneFrom: spec.cloneFrom && { snapshot: 'latest', ...spec.cloneFrom },
  }
}

export function renderAsVariables({ inference }: Settings): Rendered {
  const env: Rendered['env'] = inference ? { MODEL_BASE_URL: inference.baseUrl, MODEL_NAME: inference.model } : {}
  if (inference?.provider) env.MODEL_PROVIDER = inference.provider
  if (inference?.contextLength) env.MODEL_CONTEXT_LENGTH = `${inference.contextLength}`
  return { config: [], env, unset: [] }
}

/** We own the leaves of `agentConfig`, so that their siblings stay the agent's. A list is one leaf. */
export function leavesOf(data: Record<string, unknown>, path: string[] = []): ConfigEntry[] {
  return Object.entries(data).flatMap(([key, value]) =>
    isObject(value) ? leavesOf(value, [...path, key]) : [{ path: [...path, key], value }],
  )
}

function checksOf({ channels, checks = {} }: SandboxSpec, settings: Settings): Desired['checks'] {
  const all = inferenceChecks(settings)
  if (channels?.slack) all.push({ name: 'SlackReachable', kind: 'slack', everyMs: 300_000, restart: true })
  for (const [name, { command, every = '5m', timeout = '30s', onFailure }] of Object.entries(checks)) {
    const times = { everyMs: milliseconds(every), timeoutMs: milliseconds(timeout) }
    all.push({ name: `Check/${name}`, kind: 'command', command, ...times, restart: onFailure === 'restart' })
  }
  return all.sort((a, b) => compare(a.name, b.name))
}

const KEPT_SNAPSHOTS = 14

function snapshotsOf({ spec, host }: ValidSpec): Desired['snapshots'] {
  const {
    every,
    keep = every ? KEPT_SNAPSHOTS : undefined,
    includePromptHistory = true,
    exclude,
  } = spec.snapshots ?? {}
  return {
    everyMs: every ? milliseconds(every) : undefined,
    keep,
    includePromptHistory,
    exclude,
    folder: host.snapshotDir,
  }
}

function credentialsOf(
  { name, spec }: ValidSpec,
  link: Egress,
  links: Egress[],
  secret: SpecContext['secret'],
): Credential[] {
  const destinations = link.destinations.toSorted((a, b) => compare(canonical(a), canonical(b)))
  // OpenShell takes no profile that disagrees with the live policy, so a choice that changes both makes a new provider.
  const declaring = links.filter(({ path }) => path[0] === 'credentials')
  const settings = destinations.map((to) => settingsFor(to, declaring, spec))
  return Object.entries(link.credentials).map(([variable, { reference, placement }]) => {
    const isPlacementChosen = declaring.includes(link) || link.hasVersionedPlacement
    const choices = [isPlacementChosen && placement, settings.some(nonEmpty) && settings].filter(Boolean)
    return {
      provider: `sk-${name}-${digestOf([variable, destinations, ...choices]).slice(0, 10)}`,
      variable,
      destinations,
      endpoints: destinations.map((to) => ({ ...inspected(to), ...settingsFor(to, links, spec) })),
      placement,
      secret: secret(reference),
      exclusive: link.path[0] === 'channels' || undefined,
    }
  })
}

/** The version that the agent's own Dockerfile installs. Undefined for any other image. */
function selectVersion({ spec, agent, buildContext }: ValidSpec, createdVersion?: string): string | undefined {
  const request = spec.image ?? agent.image ?? {}
  if (typeof request === 'string' || 'build' in request || !buildContext) return undefined
  const version = request.version ?? createdVersion
  return agent.release?.(version, request.args ?? {}).version ?? version ?? agent.builtIn?.version
}

function imageOf(
  { spec, agent, host, buildContext }: ValidSpec,
  version?: string,
  needed?: Rendered['imageArgs'],
): { image: Image; described: string; binaries?: string[] } {
  const request = spec.image ?? agent.image ?? {}
  if (typeof request === 'string') return { image: { tag: request }, described: request }
  if (!buildContext) return { image: { tag: '' }, described: 'none' }

  const own = !('build' in request)
  const release = version ? agent.release?.(version, request.args ?? {}) : undefined
  const asked = { ...(own && host.runtime !== 'local' && needed), ...request.args }
  const args = { ...release?.args, ...asked, ...(version && { VERSION: version }) }
  const tag = imageTag(spec.agent, buildContext.digest, args)
  // The agent's own Dockerfile changes with sandkeeper's releases, so its digest stays out of the description.
  const described = own ? [spec.agent, version, nonEmpty(asked)].filter(Boolean).join(' ') : tag
  return {
    image: { tag, version, build: { context: buildContext.path, args } },
    described,
    binaries: release?.binaries,
  }
}

function shapeOf(
  { spec, agent, policy }: ValidSpec,
  { place, image, resources }: { place: string; image: string; resources: object },
): Desired['shape'] {
  const { home, marker, readablePaths } = agent.manifest
  const { version, network_policies, network_middlewares, ...sections } = policy
  const fixedSections = Object.entries(sections).sort(([a], [b]) => compare(a, b))
  const parts = {
    agent: spec.agent,
    place,
    image,
    resources: nonEmpty(resources),
    driverConfig: nonEmpty(spec.openshell?.driverConfig),
    ...Object.fromEntries(fixedSections.map(([key, value]) => [`policy.${key}`, nonEmpty(value as object)])),
    layout: agent.builtIn ? '' : canonical({ home, marker, readablePaths }),
  }
  return Object.fromEntries(Object.entries(parts).filter(([, value]) => value))
}

const nonEmpty = (data: object = {}): string => canonical(data).replace(/^\{\}$/, '')
