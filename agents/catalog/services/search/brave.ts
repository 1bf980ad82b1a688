import type { SearchProvider } from '../service.ts'

export const brave: SearchProvider = {
  title: 'Brave Search',
  host: 'api.search.brave.com',
  keyVariable: 'BRAVE_SEARCH_API_KEY',
  keyHeader: 'x-subscription-token',
  agents: {
    hermes: { backend: 'brave-free' },
    openclaw: { id: 'brave', package: 'brave-plugin', isInImage: true },
  },
}
