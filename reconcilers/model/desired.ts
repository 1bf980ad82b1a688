import type { ConfigEntry } from '../../agents/shared/definition.ts'
import type { Check } from '../../agents/shared/protocol.ts'
import type { Manifest } from '../../agents/shared/manifest.ts'
import { released, type Released } from '../../agents/catalog/released.ts'
import type { BackupSettings } from './backup.ts'
import type { Endpoint, Policy } from './policy.ts'
import type { Problem } from './problem.ts'
import type { Location, SandboxRecord, Source } from './record.ts'
import { digestOf, mapValues, getOwn, weakMemoize } from './values.ts'

export type Range = [first: number, last: number]

/** A secret's reference and keyed digest, never its value. The digest is empty if the secret could not be read. */
export interface Secret {
  reference: string
  digest: string
}

export interface Destination {
  host: string
  port: number
}

/** Where a request carries a credential. A `path` template, such as /bot{credential}, covers all paths below it. */
export type Placement =
  { in: 'bearer' | 'basic' | 'body' } | { in: 'header' | 'query'; name: string } | { in: 'path'; template: string }

/** A secret that the agent uses through a placeholder. The provider's name changes with its destinations. */
export interface Credential {
  provider: string
  variable: string
  destinations: Destination[]
  /** How each destination is inspected. Absent in a revision that the first release stored. */
  endpoints?: Endpoint[]
  /** Defaults to the Authorization header. */
  placement?: Placement
  secret: Secret
  /** A bot token: two agents on one would split its messages between them. */
  exclusive?: boolean
}

export interface DesiredFile {
  base64: string
  sha256: string
  executable: boolean
}

/** Each list is sorted, and none is empty. */
export type Packages = Partial<Record<'apt' | 'pip' | 'npm', string[]>>

/** A host folder, by its absolute path, and where the sandbox sees it. */
export interface Mount {
  from: string
  to: string
  writable?: true
}

export interface Image {
  tag: string
  version?: string
  build?: { context: string; args: Record<string, string> }
  /** The image is `base` with these packages on it. `build` then builds the base. */
  layer?: { base: string; packages: Packages }
}

/**
 * The desired state of one sandbox, as plain data that needs neither the spec nor its folder. Do not rename its keys:
 * stored revisions are verified by their hash.
 */
export interface Desired {
  name: string
  agent: string
  manifest: Manifest
  place: Location
  /** The fields whose change needs a new sandbox, as the spec gives them. Independent of sandkeeper's release. */
  shape: Record<string, string>
  image: Image
  resources: { cpu?: string; memory?: string; gpu?: number }
  driverConfig?: Record<string, unknown>
  mounts?: Mount[]
  ports: Record<string, { pinned?: number; bind: string; range: Range }>
  /** Defaults to a key that is generated once for the sandbox. */
  serverKey?: Secret
  env: Record<string, string>
  secretEnv: Record<string, Secret>
  unset: string[]
  accessVariables: string[]
  aliases: Record<string, string>
  proxyVariable?: string
  credentials: Credential[]
  providers: string[]
  policy: Policy
  config: ConfigEntry[]
  files: Record<string, DesiredFile>
  heal: { failures: number; intervalMs: number; startupMs: number }
  checks: (Check & { everyMs: number; restart: boolean })[]
  readOnlyConfig: boolean
  snapshots: { everyMs?: number; keep?: number; includePromptHistory: boolean; exclude?: string[]; folder?: string }
  cloneFrom?: { sandbox: string; snapshot: string }
  /** Another tool created the sandbox, and runs its agent. */
  adopt?: true
  /** The name in the spec, while the sandbox is still called `name`, its `renamedFrom`. */
  renameTo?: string
}

/** The fields of a spec that are never rolled back, and that apply even while the rest of the spec is refused. */
export interface Lifecycle {
  running: boolean
  paused: boolean
  replace: SandboxRecord['replace']
  protect: boolean
  labels: Record<string, string>
  source: Source
  /** The git commit that the spec was read at. */
  commit?: string
  /** The other host that the spec now names. This host only stops the sandbox. */
  movedTo?: string
  /** The spec's `renamedFrom`, under which name the sandbox may have backups. */
  renamedFrom?: string
  backup?: BackupSettings
  /** The Host's. It counts only when a sandbox is created, so it is no part of the revision. */
  imageRegistry?: string
  /** What must hold after a change. It is no part of the revision, so setting it changes nothing by itself. */
  verify?: { chat?: boolean; checks?: string[]; timeout?: string }
}

/** One spec with its secrets resolved to digests. `revision` is the digest of `desired`. */
export interface ResolvedSpec extends Lifecycle {
  desired: Desired
  revision: string
  /** A fault that shows only once secrets are read, or beside the other sandboxes. */
  refusal?: Problem
}

export const lifecycleOf = ({ desired, revision, refusal, ...terms }: ResolvedSpec): Lifecycle => terms

/** What one plan works towards: the current spec or the last one that worked, with its ports allocated. */
export interface Target extends ResolvedSpec {
  ports: Record<string, number>
  /** True when this is the last working spec, used in place of the current one. */
  fallback: boolean
}

const digestOfManifest = weakMemoize((manifest: Manifest) => digestOf(manifest))

/** The first release's digests of a built-in agent. Undefined for an Agent document, whose `shape` has a `layout`. */
export const releasedAs = ({ agent, shape }: Desired): Released | undefined =>
  shape.layout ? undefined : getOwn(released, agent)

export const imageTag = (agent: string, context: string, args: Record<string, string>): string =>
  `sandkeeper/${agent.toLowerCase()}:${digestOf([context, args]).slice(0, 16)}`

/** The digest of a desired state. It is the same in every checkout of the specs, and in every release of sandkeeper. */
export const revisionOf = weakMemoize((desired: Desired): string => {
  const { agent, image, shape } = desired
  const builtIn = releasedAs(desired)
  const isAgentsOwn = builtIn && image.build && shape.image !== (image.layer?.base ?? image.tag)
  return digestOf({
    ...desired,
    manifest: builtIn?.manifest ?? digestOfManifest(desired.manifest),
    image: isAgentsOwn ? imageTag(agent, builtIn.context, image.build?.args ?? {}) : image.tag,
    files: mapValues(desired.files, ({ sha256, executable }) => [sha256, executable]),
    // Left out, because the provider's name already covers what the spec sets of them.
    credentials: desired.credentials.map(({ endpoints, placement, ...rest }) => rest),
    // Left out, because the agent's settings already cover it.
    checks: desired.checks.map((check) => ({ ...check, expects: undefined })),
  })
})

/** The secrets whose values the agent receives. The state folder keeps them for later launches. */
export const launchSecrets = ({ serverKey, secretEnv }: Desired): Secret[] => [
  ...(serverKey ? [serverKey] : []),
  ...Object.values(secretEnv),
]

export const allSecrets = (desired: Desired): Secret[] => [
  ...launchSecrets(desired),
  ...desired.credentials.map(({ secret }) => secret),
]

/** The names of all providers to attach: one for each credential, and those that the spec lists. */
export const providersOf = ({ credentials, providers }: Desired): string[] => [
  ...credentials.map(({ provider }) => provider),
  ...providers,
]
