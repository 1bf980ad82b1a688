import type { ModelProvider } from '../service.ts'

export const ollama: ModelProvider = {
  title: 'Ollama',
  baseUrl: 'http://host.openshell.internal:11434',
  dialect: 'ollama',
  agents: {
    hermes: { apiMode: 'chat_completions' },
    openclaw: { id: 'ollama', api: 'ollama' },
  },
}
