import type { ModelProvider } from '../service.ts'

export const anthropic: ModelProvider = {
  title: 'Anthropic',
  baseUrl: 'https://api.anthropic.com',
  dialect: 'anthropic',
  keyVariable: 'ANTHROPIC_API_KEY',
  agents: {
    hermes: {
      id: 'anthropic',
      apiMode: 'anthropic_messages',
      rivals: ['ANTHROPIC_TOKEN', 'CLAUDE_CODE_OAUTH_TOKEN', 'ANTHROPIC_BASE_URL'],
      urlVariable: 'ANTHROPIC_BASE_URL',
      knowsHost: true,
    },
    openclaw: { id: 'anthropic', api: 'anthropic-messages' },
  },
}
