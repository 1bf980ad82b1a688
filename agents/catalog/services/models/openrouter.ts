import type { ModelProvider } from '../service.ts'

export const openrouter: ModelProvider = {
  title: 'OpenRouter',
  baseUrl: 'https://openrouter.ai/api/v1',
  dialect: 'openai',
  keyVariable: 'OPENROUTER_API_KEY',
  keyPath: '/key',
  agents: {
    hermes: { id: 'openrouter', apiMode: 'chat_completions', rivals: ['OPENROUTER_BASE_URL', 'CUSTOM_BASE_URL'] },
    openclaw: { id: 'openrouter', api: 'openai-completions' },
  },
}
