import type { SearchProvider } from '../service.ts'

export const tavily: SearchProvider = {
  title: 'Tavily',
  host: 'api.tavily.com',
  keyVariable: 'TAVILY_API_KEY',
  agents: {
    hermes: { backend: 'tavily', keyInBody: true, rivals: ['TAVILY_BASE_URL'] },
    openclaw: { id: 'tavily', package: 'tavily-plugin' },
  },
}
