import type { ModelProvider } from '../service.ts'

export const openai: ModelProvider = {
  title: 'OpenAI',
  baseUrl: 'https://api.openai.com/v1',
  dialect: 'openai',
  keyVariable: 'OPENAI_API_KEY',
  agents: {
    // To Hermes, plain "openai" means OpenRouter.
    hermes: { id: 'openai-api', apiMode: 'codex_responses', rivals: ['OPENAI_BASE_URL'] },
    // OpenClaw would otherwise hand these models to the Codex program, which the image lacks.
    openclaw: { id: 'openai', api: 'openai-responses', settings: { agentRuntime: { id: 'openclaw' } } },
  },
}
