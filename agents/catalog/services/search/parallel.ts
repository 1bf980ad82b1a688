import type { SearchProvider } from '../service.ts'

export const parallel: SearchProvider = {
  title: 'Parallel',
  host: 'api.parallel.ai',
  keyVariable: 'PARALLEL_API_KEY',
  keyHeader: 'x-api-key',
  agents: {
    hermes: { backend: 'parallel', extra: { name: 'parallel-web', module: 'parallel' }, rivals: ['PARALLEL_BASE_URL'] },
    openclaw: { id: 'parallel', package: 'parallel-plugin' },
  },
}
