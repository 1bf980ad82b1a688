// Turns the fields that connect an agent to something (model, MCP servers, channels, credentials) into their parts:
// settings for the agent, secrets by variable, and the hosts to reach.
import type { McpServer, ServiceOverrides } from '../../../agents/shared/definition.ts'
import type { Placement } from '../../model/desired.ts'
import { mapValues } from '../../model/values.ts'
import type { HostSpec, SandboxSpec } from '../schema.ts'
import { wireChannels } from './channels.ts'
import { bearer, destinationOfUrl, type Egress, type Expansion, expansion, parseDestination } from './expansion.ts'
import { wireInference } from './inference.ts'
import { wireWebSearch } from './web-search.ts'

export function expand(spec: SandboxSpec, { runtime }: HostSpec = {}, overrides: ServiceOverrides = {}): Expansion {
  const wiring: Expansion = { settings: { mcpServers: {}, channels: {} }, links: [], secretEnv: {}, aliases: {} }
  wireInference(wiring, spec, runtime, overrides)
  wireWebSearch(wiring, spec, overrides)
  for (const [variable, value] of Object.entries(spec.env ?? {})) {
    if (typeof value !== 'string') wiring.secretEnv[variable] = value
  }
  for (const [variable, credential] of Object.entries(spec.credentials ?? {})) {
    const destinations = credential.hosts.map(parseDestination)
    const placement = placementOf(credential.placement)
    wiring.links.push({
      name: `credential_${variable}`,
      path: ['credentials', variable],
      destinations,
      credentials: { [variable]: { reference: credential, placement } },
      secretInBody: placement?.in === 'body' ? destinations : [],
    })
  }
  wiring.settings.mcpServers = mapValues(spec.mcpServers ?? {}, (server, name) => wireServer(wiring, name, server))
  wireChannels(wiring, spec.channels ?? {})
  return wiring
}

function wireServer(
  wiring: Expansion,
  name: string,
  server: NonNullable<SandboxSpec['mcpServers']>[string],
): McpServer {
  const variableFor = (key: string): string => `MCP_${name}_${key}`.toUpperCase().replace(/\W/g, '_')
  if ('command' in server) {
    const env = mapValues(server.env ?? {}, (value, key) => {
      if (typeof value === 'string') return value
      wiring.secretEnv[variableFor(key)] = value
      return expansion(variableFor(key))
    })
    return { command: server.command, ...(server.args && { args: server.args }), ...(server.env && { env }) }
  }
  const credentials: Egress['credentials'] = {}
  const headers = mapValues(server.headers ?? {}, (value, key) => {
    if (typeof value === 'string') return value
    const isBearer = /^authorization: bearer $/i.test(`${key}: ${value.prefix}`)
    credentials[variableFor(key)] = isBearer
      ? bearer(value)
      : { reference: value, placement: { in: 'header', name: key } }
    return `${value.prefix ?? ''}${expansion(variableFor(key))}`
  })
  const destinations = destinationOfUrl(server.url)
  wiring.links.push({ name: `mcp_${name}`, path: ['mcpServers', name, 'url'], destinations, credentials })
  return { url: server.url, ...(server.headers && { headers }) }
}

function placementOf(given: NonNullable<SandboxSpec['credentials']>[string]['placement']): Placement | undefined {
  if (typeof given !== 'object') return given && { in: given }
  if ('header' in given) return { in: 'header', name: given.header }
  return 'query' in given ? { in: 'query', name: given.query } : { in: 'path', template: given.path }
}
