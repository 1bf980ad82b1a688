import { anthropic } from './models/anthropic.ts'
import { gemini } from './models/gemini.ts'
import { nvidia } from './models/nvidia.ts'
import { ollama } from './models/ollama.ts'
import { openai } from './models/openai.ts'
import { openrouter } from './models/openrouter.ts'
import { brave } from './search/brave.ts'
import { exa } from './search/exa.ts'
import { firecrawl } from './search/firecrawl.ts'
import { parallel } from './search/parallel.ts'
import { tavily } from './search/tavily.ts'
import type { ModelProvider, SearchProvider } from './service.ts'

/** By the name that `inference.provider` takes. */
export const modelProviders: Record<string, ModelProvider> = { openai, anthropic, openrouter, nvidia, gemini, ollama }

/** By the name that `webSearch.provider` takes. */
export const searchProviders: Record<string, SearchProvider> = { brave, tavily, exa, firecrawl, parallel }
