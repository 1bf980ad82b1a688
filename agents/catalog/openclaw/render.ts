import type { Rendered, Settings } from '../../shared/definition.ts'
import { searchProviders } from '../services/index.ts'
import { renderChannels } from './channels.ts'
import { renderModels } from './models.ts'

export function render(settings: Settings): Rendered {
  const { webSearch, mcpServers, channels } = settings
  const out: Rendered = { config: [], env: {}, unset: [] }
  const set = (path: string[], value: unknown): number => out.config.push({ path, value })

  set(['gateway', 'mode'], 'local')
  set(['gateway', 'bind'], 'loopback')
  set(['gateway', 'http', 'endpoints', 'chatCompletions', 'enabled'], true)
  renderModels(out, settings)
  const search = webSearch && searchProviders[webSearch.provider]?.agents.openclaw
  if (search) {
    set(['tools', 'web', 'search', 'enabled'], true)
    set(['tools', 'web', 'search', 'provider'], search.id)
    set(['plugins', 'entries', search.id, 'enabled'], true)
    set(['plugins', 'entries', search.id, 'config', 'webSearch', 'apiKey'], `\${${webSearch.keyVariable}}`)
    if (!search.isInImage) out.imageArgs = { SEARCH_PLUGIN: search.package }
  }
  for (const [name, server] of Object.entries(mcpServers)) {
    set(['mcp', 'servers', name], 'url' in server ? { ...server, transport: 'streamable-http' } : server)
  }
  renderChannels(out, channels)
  return out
}
