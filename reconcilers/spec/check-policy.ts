import type { Finding } from './valid-spec.ts'
import { portsOf } from '../compare/policy.ts'
import type { Endpoint, Policy, Rule } from '../model/policy.ts'

/** Combinations that the schema allows, but that OpenShell would refuse or would read as "deny all". */
export function checkPolicy(policy: Policy): Finding[] {
  const rules = policy.network_policies ?? {}
  const endpoints = [...checkEndpoints(rules), ...checkBinaries(rules)]
  const root = policy.filesystem_policy?.read_write?.findIndex((path) => /^\/+$/.test(path)) ?? -1
  if (root < 0) return endpoints
  const message = 'OpenShell refuses "/" as a writable path; name the folders'
  return [...endpoints, { path: ['filesystem_policy', 'read_write', root], code: 'spec.policy', message }]
}

const checkBinaries = (rules: Record<string, Rule>): Finding[] =>
  Object.entries(rules)
    .filter(([, { binaries }]) => !binaries?.length)
    .map(([name]) => ({
      path: ['network_policies', name],
      onKey: true,
      code: 'spec.policy',
      severity: 'warning',
      message: `rule ${name} lists no binaries, so it admits no program`,
      next: 'List the programs that may use it, such as: binaries: [{ path: /usr/bin/curl }]',
    }))

/** The same for the rules under `network_policies` alone. */
export function checkEndpoints(rules: Record<string, { endpoints: Endpoint[] }>): Finding[] {
  return Object.entries(rules).flatMap(([name, rule]) =>
    rule.endpoints.flatMap((endpoint, index) => {
      const message = faultOf(endpoint)
      return message ? [{ path: ['network_policies', name, 'endpoints', index], code: 'spec.policy', message }] : []
    }),
  )
}

function faultOf(endpoint: Endpoint): string | undefined {
  const { host, protocol, access, rules, deny_rules, enforcement, path } = endpoint
  if (!host && !endpoint.allowed_ips?.length) return 'this endpoint needs a host'
  if (host && /^\*+(\.[^.]*)?$/.test(host)) return `OpenShell refuses the wildcard "${host}"; use *.example.com`
  if (portsOf(endpoint).length === 0) return 'this endpoint needs a port'
  if (access && rules) return 'access and rules exclude each other; keep one'
  if (!protocol) return (rules ?? deny_rules) && 'rules need a protocol, such as rest'
  if (protocol === 'tcp') {
    const inspected = access ?? rules ?? deny_rules ?? enforcement ?? path
    return inspected && 'protocol tcp takes no access, rules, enforcement or path'
  }
  if (protocol === 'mcp' || protocol === 'json-rpc') {
    if (access) return `protocol ${protocol} takes rules, not access`
    return rules || endpoint.mcp?.allow_all_known_mcp_methods ? undefined : `protocol ${protocol} needs rules`
  }
  return access || rules ? undefined : `protocol ${protocol} needs access or rules`
}
