import type { Rendered, Settings } from '../../shared/definition.ts'
import { hasRoomForTools, type Model } from '../../shared/models.ts'
import { modelProviders } from '../services/index.ts'

/** The provider's id for a plain `baseUrl`. */
const PLAIN = 'sandkeeper'

/** OpenClaw refuses a model with less. */
const MINIMUM_CONTEXT = 4000

/** Adds to `out` OpenClaw's model and those that it falls back to. */
export function renderModels(out: Rendered, { inference }: Settings): void {
  if (!inference) return
  const set = (path: string[], value: unknown): number => out.config.push({ path, value })
  const chain = [inference, ...inference.fallback]
  const ids = chain.map((model) => idOf(model, chain))

  for (const [index, { provider, baseUrl, keyVariable }] of chain.entries()) {
    const id = ids[index] ?? PLAIN
    if (ids.indexOf(id) < index) continue
    const { api = 'openai-completions', settings } = modelProviders[provider ?? '']?.agents.openclaw ?? {}
    const entry = {
      baseUrl,
      apiKey: keyVariable ? `\${${keyVariable}}` : 'unused',
      api,
      models: chain.filter((_, at) => ids[at] === id).map(described),
      // Without it, a login that OpenClaw has stored for the provider comes before our key.
      ...(provider && { auth: 'api-key' }),
      ...settings,
    }
    for (const [key, value] of Object.entries(entry)) set(['models', 'providers', id, key], value)
  }
  const [primary, ...fallbacks] = chain.map(({ model }, index) => `${ids[index]}/${model}`)
  set(['agents', 'defaults', 'model', 'primary'], primary)
  if (fallbacks.length > 0) set(['agents', 'defaults', 'model', 'fallbacks'], fallbacks)

  out.findings = chain
    .filter(({ contextLength = Infinity }) => contextLength < MINIMUM_CONTEXT)
    .map(({ path }) => ({
      path: [...path, 'contextLength'],
      code: 'spec.unsupported',
      message: `OpenClaw needs a context of ${MINIMUM_CONTEXT} tokens or more`,
      next: 'Use a model with a larger context.',
    }))
}

/**
 * Models with one URL and key share an id. OpenClaw remembers an id's URL in models.json and prefers it to ours, so
 * its own id is used only at the provider's own URL, and any other has the URL in it.
 */
function idOf({ provider, baseUrl, keyVariable }: Model, chain: Model[]): string {
  const atUrl = chain.filter((each) => each.provider === provider && each.baseUrl === baseUrl)
  const first = atUrl.find((each) => each.keyVariable === keyVariable)
  const own = modelProviders[provider ?? '']?.agents.openclaw.id
  if (own && first?.isAtProvider && first === atUrl[0]) return own
  const position = chain.findIndex((each) => each === first)
  if (!provider && position === 0) return PLAIN
  return [PLAIN, position, ...baseUrl.toLowerCase().split(/[^a-z0-9]+/)].filter(Boolean).join('-')
}

const described = (model: Model): object => ({
  id: model.model,
  name: model.model,
  ...(model.contextLength && { contextWindow: model.contextLength }),
  // Ollama's own API loads a model with the context that a request names.
  ...(model.contextLength && model.dialect === 'ollama' && { params: { num_ctx: model.contextLength } }),
  ...(!hasRoomForTools(model) && { compat: { supportsTools: false } }),
})
