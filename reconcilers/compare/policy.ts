import { canonical, isObject, mapValues, weakMemoize, same, unique, without } from '../model/values.ts'
import type { Endpoint, Policy } from '../model/policy.ts'

/** Compares what can change on a live sandbox. OpenShell adds filesystem paths at each start; those are no drift. */
export const sameNetwork = (a: Policy, b: Policy): boolean => a === b || networkOf(a) === networkOf(b)

/** The live policy with the wanted network rules, since OpenShell refuses a change to the rest. */
export const withNetwork = (live: Policy, { network_policies, network_middlewares }: Policy): Policy => ({
  ...live,
  network_policies,
  network_middlewares,
})

export const portsOf = ({ port, ports }: Endpoint): number[] => (ports?.length ? ports : port ? [port] : [])

/** Each `host:port` that a policy admits, with the terms on which it does. */
export function hostsOf(policy: Policy): Map<string, string> {
  const terms = new Map<string, string[]>()
  for (const { endpoints = [], binaries = [] } of Object.values(policy.network_policies ?? {})) {
    for (const endpoint of endpoints) {
      const { host = '*', port, ports, ...rest } = normalised(endpoint)
      const term = canonical(prune([rest, binaries]))
      for (const key of portsOf({ port, ports }).map((each) => `${host}:${each}`)) {
        terms.set(key, unique([...(terms.get(key) ?? []), term]).sort())
      }
    }
  }
  return new Map([...terms].map(([key, list]) => [key, list.join()]))
}

export const presetRuleName = (preset: string, number: number): string => `sandkeeper_preset_${number}_${preset}`

/** Each `host:port` that a preset opens in the policy, with words that name the presets and the methods they admit. */
export function presetHosts({ network_policies = {} }: Policy): Record<string, string> {
  const opened = Object.entries(network_policies).flatMap(([rule, { endpoints }]) => {
    const [, preset] = /^sandkeeper_preset_\d+_(.+)/.exec(rule) ?? []
    return (preset ? endpoints : []).flatMap((endpoint) =>
      portsOf(endpoint).map((port) => ({
        host: `${endpoint.host ?? '*'}:${port}`,
        by: `${preset} (${extentOf(endpoint)})`,
      })),
    )
  })
  const presetsFor = (host: string): string[] => unique(opened.filter((each) => each.host === host).map(({ by }) => by))
  return Object.fromEntries(opened.map(({ host }) => [host, `allowed by preset ${presetsFor(host).join(' and ')}`]))
}

function extentOf({ protocol, enforcement, access, rules = [] }: Endpoint): string {
  if (enforcement !== 'enforce' || !protocol || access === 'full') return 'any request'
  const methods = rules.map(({ allow: { method = protocol, path = '**' } }) =>
    path === '**' || path === '/**' ? String(method) : `some ${String(method)}`,
  )
  return access ?? unique(methods).join(', ')
}

const networkOf = weakMemoize(({ network_policies = {}, network_middlewares = {} }: Policy): string => {
  // A rule's name has no effect, so a new name alone is no change.
  const rules = Object.values(network_policies)
    .map(({ name, endpoints = [], ...fields }) => ({
      ...fields,
      endpoints: endpoints.map((endpoint) => ({ ...normalised(endpoint), port: undefined, ports: portsOf(endpoint) })),
    }))
    .map((rule) => canonical(prune(rule)))
    .sort()
  const middlewares = mapValues(network_middlewares, (each, name) => (isObject(each) ? { name, ...each } : each))
  return canonical(prune({ rules, middlewares }))
})

const DEFAULT_MCP_VERSIONS = ['2025-11-25']

/** OpenShell 0.1 prints an MCP endpoint with its default versions, `params.name` as `tool`, and no method that is implied. */
function normalised(endpoint: Endpoint): Endpoint {
  const { protocol, mcp, rules, deny_rules } = endpoint
  if (protocol !== 'mcp') return endpoint
  const plain = (rule: Record<string, unknown>): Record<string, unknown> => {
    const params = isObject(rule.params) ? rule.params : {}
    const tool = rule.tool ?? params.name
    const implied = tool ? mcp?.allow_all_known_mcp_methods && 'tools/call' : '*'
    return { ...rule, tool, params: without(params, 'name'), method: rule.method === implied ? undefined : rule.method }
  }
  return {
    ...endpoint,
    mcp: mcp && same(mcp.versions, DEFAULT_MCP_VERSIONS) ? without(mcp, 'versions') : mcp,
    rules: rules?.map(({ allow }) => ({ allow: plain(allow) })),
    deny_rules: deny_rules?.map(plain),
  }
}

/** OpenShell leaves out empty and false values when it prints a policy. */
function prune(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(prune) : undefined
  if (!isObject(value)) return value || undefined
  const entries = Object.entries(mapValues(value, prune)).filter(([, inner]) => inner !== undefined)
  return entries.length > 0 ? Object.fromEntries(entries) : undefined
}
