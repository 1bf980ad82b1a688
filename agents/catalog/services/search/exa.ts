import type { SearchProvider } from '../service.ts'

export const exa: SearchProvider = {
  title: 'Exa',
  host: 'api.exa.ai',
  keyVariable: 'EXA_API_KEY',
  keyHeader: 'x-api-key',
  agents: {
    hermes: { backend: 'exa', extra: { name: 'exa', module: 'exa_py' } },
    openclaw: { id: 'exa', package: 'exa-plugin' },
  },
}
