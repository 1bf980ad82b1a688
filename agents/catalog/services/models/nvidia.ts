import type { ModelProvider } from '../service.ts'

export const nvidia: ModelProvider = {
  title: 'NVIDIA',
  baseUrl: 'https://integrate.api.nvidia.com/v1',
  dialect: 'openai',
  keyVariable: 'NVIDIA_API_KEY',
  agents: {
    hermes: { id: 'nvidia', apiMode: 'chat_completions', rivals: ['NVIDIA_BASE_URL'] },
    openclaw: { id: 'nvidia', api: 'openai-completions' },
  },
}
