import type { SearchProvider } from '../service.ts'

export const firecrawl: SearchProvider = {
  title: 'Firecrawl',
  host: 'api.firecrawl.dev',
  keyVariable: 'FIRECRAWL_API_KEY',
  agents: {
    hermes: { backend: 'firecrawl', extra: { name: 'firecrawl', module: 'firecrawl' }, rivals: ['FIRECRAWL_API_URL'] },
    openclaw: { id: 'firecrawl', package: 'firecrawl-plugin' },
  },
}
