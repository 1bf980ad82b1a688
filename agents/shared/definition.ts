import type { ChannelAccess, ChannelSupport } from './channels.ts'
import type { Manifest } from './manifest.ts'
import type { Model, WebSearch } from './models.ts'

export interface AgentDefinition {
  manifest: Manifest
  /** Built-in agents have a Dockerfile, and say here which release it installs unless told otherwise. */
  builtIn?: { version?: string }
  /** For an agent whose releases differ. `version` is undefined where sandkeeper does not install the agent. */
  getVariant?: (version: string | undefined) => Variant
  /** An Agent document's image, with any path made absolute. It is kept apart, since checkouts differ in it. */
  image?: Manifest['image']
  /** Without it, an agent gets its model settings as variables, and takes no MCP servers or channels. */
  render?: (settings: Settings) => Rendered
  /** For an agent whose releases do not all come the same way. It takes a spec's version and build arguments. */
  release?: (version: string | undefined, args: Record<string, string>) => Release
  cron?: CronJobs
  channels?: ChannelSupport
  /** The ports on which whoever connects gets a session, with no login. */
  portsWithoutLogin?: string[]
  /** The port that serves its dashboard, if that is not the port named `dashboard`. */
  dashboardPort?: string
  /** The packages that its Dockerfile has added since sandkeeper's first release. */
  additions?: Addition[]
}

/** What depends on the agent's version. */
export interface Variant {
  manifest: Manifest
  services?: ServiceOverrides
  /** The default of `heal.startup`. */
  startupTimeout?: string
  /** Programs that network rules admit, beside the manifest's. */
  binaries?: string[]
  /** The providers and channels that earlier versions have and this one lacks. */
  removedFeatures?: RemovedFeature[]
}

export interface RemovedFeature {
  title: string
  /** The variables that `findUse` can ask about. */
  variables: string[]
  /** The dotted key or the variable that puts the feature in use. Undefined if none does. */
  findUse: (config: ConfigEntry[], variables: string[]) => string | undefined
  /** How to keep the feature after the upgrade. */
  remedy: string
}

export interface Release {
  /** The version to install, where that is not the spec's own text or the agent's default. */
  version?: string
  /** Build arguments, which give way to the spec's own. */
  args?: Record<string, string>
  /** Programs that network rules admit, beside the manifest's. */
  binaries?: string[]
  /** Why no image can be built. */
  fault?: { message: string; next: string }
}

/** The jobs that the agent runs on a schedule. A clone gets them paused. */
export interface CronJobs {
  /** Patterns, relative to the home. */
  files: string[]
  /** Gives such a file with every job paused, and how many were not before. Or says why it cannot read the text. */
  pause: (text: string, reason: string, now: number) => { text: string; count: number } | { why: string }
  /** The agent's command that resumes a job. */
  resume: string
}

export interface Addition {
  what: string
  /** The field of a spec that needs it. */
  field: string
  /** Whether the configuration, by dotted key, needs it, and the first Dockerfile left it out with these arguments. */
  isLacking: (setting: (key: string) => unknown, args: Record<string, string>) => boolean
}

/** A spec's settings, with each secret replaced by `${VARIABLE}`. */
export interface Settings {
  inference?: Model & { fallback: Model[] }
  webSearch?: WebSearch
  mcpServers: Record<string, McpServer>
  channels: { slack?: ChannelAccess; telegram?: ChannelAccess & { apiUrl?: string }; discord?: ChannelAccess }
}

export type McpServer =
  { url: string; headers?: Record<string, string> } | { command: string; args?: string[]; env?: Record<string, string> }

/** One key of the agent's configuration that we own, with all that is below it. */
export interface ConfigEntry {
  path: string[]
  value: unknown
}

export interface Rendered {
  config: ConfigEntry[]
  env: Record<string, string>
  /** Variables that would undo the above, and so must not be set at all. */
  unset: string[]
  /** Build arguments that the agent's own image needs for these settings. They give way to the spec's own. */
  imageArgs?: Record<string, string>
  /** What the agent cannot do as the settings ask, at a path in the spec. */
  findings?: { path: string[]; code: string; message: string; next: string; severity?: 'warning' }[]
  /** The variables, set or unset, that decide who may talk to the agent. */
  accessVariables?: string[]
  /** A variable that must name the sandbox's proxy, where it has one. */
  proxyVariable?: string
}

/** By provider name: where a release of an agent differs from the provider's entry in the catalog. */
export type ServiceOverrides = Record<
  string,
  {
    /** It uses the provider's OpenAI-compatible path even at the provider's own URL. */
    requiresOpenAiPath?: boolean
    keyInBody?: boolean
  }
>
