import type { ModelProvider } from '../service.ts'

export const gemini: ModelProvider = {
  title: 'Gemini',
  baseUrl: 'https://generativelanguage.googleapis.com/v1beta',
  dialect: 'gemini',
  keyVariable: 'GEMINI_API_KEY',
  agents: {
    hermes: {
      id: 'gemini',
      apiMode: 'chat_completions',
      rivals: ['GOOGLE_API_KEY', 'GEMINI_BASE_URL'],
      openAiPath: '/openai',
    },
    openclaw: { id: 'google', api: 'google-generative-ai' },
  },
}
