import { searchProviders } from '../../../agents/catalog/services/index.ts'
import type { AgentSearch } from '../../../agents/catalog/services/service.ts'
import type { ServiceOverrides } from '../../../agents/shared/definition.ts'
import type { Placement } from '../../model/desired.ts'
import { getOwn } from '../../model/values.ts'
import type { SandboxSpec } from '../schema.ts'
import { type Expansion, parseDestination } from './expansion.ts'

/** Adds the search provider: the agent's settings, a network rule and a credential. */
export function wireWebSearch(wiring: Expansion, { webSearch, agent }: SandboxSpec, overrides: ServiceOverrides): void {
  const known = webSearch && getOwn(searchProviders, webSearch.provider)
  if (!known) return
  const { host, keyVariable, keyHeader, agents } = known
  const inBody = overrides[webSearch.provider]?.keyInBody ?? getOwn<AgentSearch>(agents, agent)?.keyInBody
  const placement: Placement = inBody
    ? { in: 'body' }
    : keyHeader
      ? { in: 'header', name: keyHeader }
      : { in: 'bearer' }
  const destinations = [parseDestination(host)]
  wiring.settings.webSearch = { provider: webSearch.provider, keyVariable }
  wiring.links.push({
    name: 'search',
    path: ['webSearch', 'provider'],
    destinations,
    credentials: { [keyVariable]: { reference: webSearch.apiKey, placement } },
    secretInBody: inBody ? destinations : [],
    hasVersionedPlacement: overrides[webSearch.provider]?.keyInBody !== undefined,
  })
}
