import type { Rendered, Settings } from '../../shared/definition.ts'
import { searchProviders } from '../services/index.ts'
import { renderChannels } from './channels.ts'
import { renderModels } from './models.ts'

export function render(settings: Settings): Rendered {
  const { webSearch, mcpServers, channels } = settings
  const out: Rendered = { config: [], env: {}, unset: [] }
  const set = (path: string[], value: unknown): number => out.config.push({ path, value })

  renderModels(out, settings)
  const search = webSearch && searchProviders[webSearch.provider]?.agents.hermes
  if (search) {
    set(['web', 'search_backend'], search.backend)
    out.unset.push(...(search.rivals ?? []))
  }
  for (const [name, server] of Object.entries(mcpServers)) set(['mcp_servers', name], server)
  renderChannels(out, channels)
  return out
}
