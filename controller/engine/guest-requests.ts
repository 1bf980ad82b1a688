// The parts of requests to the helper that follow from a spec.
import { ok, ResultAsync, safeTry } from 'neverthrow'
import { PROBE_TIMEOUT_MS } from '../../agents/system/http-probe.ts'
import type {
  CredentialQuery,
  Environment,
  Layout,
  MarkerRequest,
  PidFile,
  ProbeRequest,
  Requests,
} from '../../agents/shared/protocol.ts'
import { DEFAULT_MARKER } from '../../agents/shared/layout.ts'
import { allChecks } from '../../reconcilers/compare/checks.ts'
import type { Desired } from '../../reconcilers/model/desired.ts'
import { getOwn, milliseconds, unique } from '../../reconcilers/model/values.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Installation } from '../state/identity.ts'
import type { SandboxFiles } from '../state/sandbox-files.ts'

const ANSWER_MS = 20_000
const DEFAULT_STOP_TIMEOUT = '15s'

export function inspectionMs(desired: Desired): number {
  const { heal, manifest } = desired
  const timeouts = Object.keys(manifest.processes).map((name) => probesOf(desired, name).timeoutMs ?? PROBE_TIMEOUT_MS)
  return ANSWER_MS + heal.failures * (heal.intervalMs + 2 * Math.max(...timeouts))
}

export function probesOf(desired: Desired, name: string): ProbeRequest {
  const { home, processes } = desired.manifest
  const {
    health = '/',
    healthTimeout,
    startup,
    readiness,
    restartsInPlace,
    drain,
    channelStatus,
  } = processes[name] ?? {}
  const channels = allChecks(desired)
    .map(({ kind }) => kind)
    .filter((kind) => kind !== 'inference' && kind !== 'command')
  return {
    name,
    health,
    timeoutMs: healthTimeout ? milliseconds(healthTimeout) : undefined,
    startup,
    readiness,
    restartsInPlace,
    drainFile: drain && { path: `${home}/${drain.file}`, content: drain.content },
    channelStatus:
      channelStatus && channels.length > 0
        ? { ...channelStatus, path: `${home}/${channelStatus.file}`, channels }
        : undefined,
  }
}

/** A process that is not healthy cannot finish its work, so it gets no drain and the default timeout. */
export function buildStopRequest(
  { manifest }: Desired,
  name: string,
  isHealthy: boolean,
): Requests['stop'] & { graceMs: number } {
  const { drain, stopTimeout } = getOwn(manifest.processes, name) ?? {}
  return {
    name,
    graceMs: milliseconds((isHealthy && stopTimeout) || DEFAULT_STOP_TIMEOUT),
    drain: drain && {
      path: `${manifest.home}/${drain.file}`,
      content: drain.content,
      statusPath: `${manifest.home}/${drain.statusFile}`,
      acknowledged: drain.acknowledged,
      idle: drain.idle,
      timeoutMs: isHealthy ? milliseconds(drain.timeout) : 0,
    },
  }
}

/** A port that was given out before its range changed stays valid. */
export function markerOf({ manifest, ports }: Desired, port: number | undefined): MarkerRequest {
  const [first, last] = ports.api?.range ?? [0, 0]
  const outside = port !== undefined && (port < first || port > last)
  return { path: manifest.marker ?? DEFAULT_MARKER, range: outside ? [port, port] : [first, last] }
}

export const pidFileOf = ({ manifest: { home, pidFile } }: Desired): PidFile | undefined =>
  pidFile && { path: `${home}/${pidFile.file}`, arguments: pidFile.arguments }

export function layoutOf({ manifest }: Desired): Layout {
  const { home, runtimeFiles = [], writablePaths = [], config, envFile, state } = manifest
  const configuration = [config?.file, envFile].filter((file) => file !== undefined)
  return { home, runtimeFiles, writablePaths, configuration, caches: state?.regenerable, history: state?.history }
}

export const credentialQuery = (identity: Installation, all: Desired[]): CredentialQuery => ({
  variables: unique(all.flatMap(({ credentials }) => credentials.map(({ variable }) => variable))),
  salt: identity.digest('placeholders'),
})

/** The environment of one of the agent's processes, with secret values. Fails if a stored secret cannot be read. */
export function environmentOf(process: string, desired: Desired, files: SandboxFiles): AsyncResult<Environment> {
  const { name, manifest, env, secretEnv, unset, aliases } = desired
  return safeTry(async function* () {
    const secrets = yield* ResultAsync.combine(
      Object.entries(secretEnv).map(([variable, { digest }]) =>
        files.secret(digest).map((value) => [variable, value] as const),
      ),
    )
    return ok({
      name,
      home: manifest.home,
      serverKey: yield* files.serverKey(desired),
      templates: { ...manifest.env, ...manifest.processes[process]?.env },
      literal: { ...env, ...Object.fromEntries(secrets) },
      unset,
      aliases,
    })
  })
}
