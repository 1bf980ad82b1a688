import { ok, safeTry } from 'neverthrow'
import { overlap } from '../../reconcilers/compare/endpoints.ts'
import { hostsOf } from '../../reconcilers/compare/policy.ts'
import type { Desired } from '../../reconcilers/model/desired.ts'
import { presetAdmitting } from '../../reconcilers/spec/presets/admitting.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Denial } from '../runtimes/runtime.ts'
import { openSandbox, redactor } from './registered.ts'
import { matcher } from '../../agents/shared/glob.ts'
import type { Caller, FullReport } from './caller.ts'

export const STALE_PLACEHOLDER_ADVICE =
  "a request body holds a stale credential placeholder. Start a new conversation, or remove it from the agent's memory."

type DenialGroup = Denial & { count: number; allow: string; preset?: string }

export interface DenialsDocument {
  name: string
  denials: DenialGroup[]
}

/**
 * What the policy refused, most frequent first, each with the line under `network.allow` that would admit it, and the
 * narrowest built-in preset that would, if there is one.
 */
export function denials(caller: Caller, name: string): AsyncResult<FullReport<DenialsDocument>> {
  return safeTry(async function* () {
    const sandbox = yield* openSandbox(caller, name)
    const redact = yield* redactor(sandbox)
    const { desired } = sandbox.target
    const all = yield* sandbox.runtime.denials(desired.name)
    const groups = new Map<string, DenialGroup>()
    // A denied connection follows the lookup of its name, and also has the port and the program.
    const connectedHosts = new Set(all.flatMap(({ host, port }) => (port === undefined ? [] : host)))
    for (const { request, ...rest } of all) {
      if (rest.port === undefined && connectedHosts.has(rest.host)) continue
      const denial = { ...rest, request: request && redact(request) }
      const key = JSON.stringify(denial)
      const group = groups.get(key) ?? {
        ...denial,
        count: 0,
        allow: getAllowLine(desired, denial),
        preset: denial.cause ? undefined : presetAdmitting(denial, desired.manifest.binaries ?? []),
      }
      groups.set(key, { ...group, count: group.count + 1 })
    }
    const denials = [...groups.values()].sort((a, b) => b.count - a.count)
    return ok({ json: { name: desired.name, denials }, problems: [] })
  })
}

/** The line under `network.allow` that admits what was denied, or a YAML comment if no rule would. */
function getAllowLine({ manifest, policy }: Desired, { host, port, binary, request, cause }: Denial): string {
  if (cause === 'stale-placeholder') return `# no rule helps: ${STALE_PLACEHOLDER_ADVICE}`
  if (port === undefined)
    return `- ${JSON.stringify(host)}  # only the name was looked up; add the port unless it is 443`
  const target = JSON.stringify(`${host}:${port}`)
  if (cause === 'websocket') {
    const path = JSON.stringify(request?.split(' ')[1] ?? '/**')
    const hasFullAccess = Object.values(policy.network_policies ?? {}).some(({ endpoints }) =>
      endpoints.some((endpoint) => endpoint.access === 'full' && overlap(endpoint, { host, port })),
    )
    return `- { host: ${target}, ${hasFullAccess ? '' : 'access: read-only, '}websocket: ${path} }`
  }
  if (request && hostsOf(policy).has(`${host}:${port}`)) return `- { host: ${target}, access: full }`
  const listed = !binary || matcher(manifest.binaries ?? [])(binary)
  return listed ? `- ${target}` : `- { host: ${target}, binaries: [${JSON.stringify(binary)}] }`
}
