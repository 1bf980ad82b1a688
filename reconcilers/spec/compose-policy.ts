import { DEFAULT_MARKER, RUN_FOLDER } from '../../agents/shared/layout.ts'
import type { Manifest } from '../../agents/shared/manifest.ts'
import type { Destination } from '../model/desired.ts'
import type { ValidSpec } from './valid-spec.ts'
import { parseDestination, type Egress } from './expand/expansion.ts'
import { digestOf, same, unique } from '../model/values.ts'
import { settingsFor } from './inspection.ts'
import { withPresets } from './presets/join.ts'
import { inspected } from '../model/endpoint.ts'
import type { Endpoint, Policy, Rule } from '../model/policy.ts'

const SYSTEM_PATHS = ['/usr', '/lib', '/proc', '/dev/urandom', '/etc', '/var/log']

/** The helper's own checks go out through the image's Node. */
const HELPER_BINARIES = ['/usr/local/bin/node', '/usr/bin/node']

/** One policy from the agent's needs, the rules that the spec implies, `network` and the spec's own policy. */
export function composePolicy(declared: ValidSpec, links: Egress[], ofRelease: string[] = []): Policy {
  const { policy } = declared
  const { manifest } = declared.agent
  const { include_workdir = true, read_only = [], read_write = [] } = policy.filesystem_policy ?? {}
  const binaries = [...(manifest.binaries ?? []), ...ofRelease]
  return {
    version: 1,
    landlock: { compatibility: 'best_effort' },
    ...policy,
    filesystem_policy: {
      include_workdir,
      read_only: unique([...SYSTEM_PATHS, ...(manifest.readablePaths ?? []), ...read_only]),
      read_write: unique([...writablePaths(manifest), ...read_write]),
    },
    network_policies: withPresets(declared, ownRules(declared, links, binaries), binaries).rules,
  }
}

/** Every network rule but the presets'. `binaries` are the agent's. */
export function ownRules({ spec, policy }: ValidSpec, links: Egress[], binaries: string[]): Record<string, Rule> {
  const rules: Record<string, Rule> = {}
  const add = (name: string, endpoints: Endpoint[], paths: string[]): void => {
    rules[`sandkeeper_${name}`] = { endpoints, binaries: unique(paths).map((path) => ({ path })) }
  }

  const endpointOf = (to: Destination, access?: Endpoint['access']): Endpoint => {
    const isLinked = links.some((link) => link.destinations.some((each) => same(each, to)))
    const inspection = (access || isLinked) && { ...inspected(to), access: access ?? 'full' }
    return { ...to, ...inspection, ...settingsFor(to, links, spec) }
  }

  for (const { name, destinations, plain = [] } of links) {
    add(
      name,
      [...destinations, ...plain].map((to) => endpointOf(to)),
      [...binaries, ...HELPER_BINARIES],
    )
  }
  for (const entry of spec.network?.allow ?? []) {
    const rule = typeof entry === 'string' ? { host: entry } : entry
    const endpoint = {
      ...endpointOf(parseDestination(rule.host), rule.access ?? (rule.websocket ? 'full' : undefined)),
      ...(rule.allowPlaintextCredentials && { allow_plaintext_credentials: true }),
    }
    // OpenShell accepts two protocols for one host only under paths of different specificity.
    const websocket: Endpoint = { ...endpoint, path: rule.websocket, protocol: 'websocket', access: 'full' }
    const endpoints = rule.websocket ? [endpoint, websocket] : [endpoint]
    add(`allow_${digestOf(rule).slice(0, 8)}`, endpoints, rule.binaries ?? binaries)
  }

  return { ...rules, ...policy.network_policies }
}

function writablePaths({ marker = DEFAULT_MARKER }: Manifest): string[] {
  const markerFolder = marker.slice(0, marker.lastIndexOf('/'))
  // SQLite puts its temporary files in /var/tmp, and does not fall back when that is merely denied.
  return ['/tmp', '/var/tmp', '/dev/null', markerFolder, RUN_FOLDER]
}
