import type { Rendered, Settings } from '../../shared/definition.ts'
import { hasRoomForTools, type Model } from '../../shared/models.ts'
import { modelProviders } from '../services/index.ts'
import type { ModelProvider } from '../services/service.ts'

/** Hermes refuses a model with less context, so a smaller one is declared to have `CLAIMED_CONTEXT`. */
const MINIMUM_CONTEXT = 64_000
const CLAIMED_CONTEXT = 65_536

/** Without a key, Hermes would send a custom endpoint whichever other key it finds. */
const NO_KEY = 'no-key-required'

const providerOf = ({ provider = '' }: Model): ModelProvider | undefined => modelProviders[provider]
const urlOf = ({ baseUrl, dialect }: Model): string => (dialect === 'ollama' ? `${baseUrl}/v1` : baseUrl)
const isSmall = ({ contextLength = Infinity }: Model): boolean => contextLength < MINIMUM_CONTEXT
const contextOf = (model: Model): number | undefined => (isSmall(model) ? CLAIMED_CONTEXT : model.contextLength)

/** Hermes's own providers ignore some URLs, and would then send the key to their own. */
const idOf = (model: Model): string => (model.isAtProvider && providerOf(model)?.agents.hermes.id) || 'custom'

/** Adds to `out` Hermes's model and those that it falls back to. */
export function renderModels(out: Rendered, { inference, channels }: Settings): void {
  if (!inference) return
  const { fallback } = inference
  renderPrimary(out, inference)
  if (fallback.length > 0) renderFallbacks(out, inference, fallback)

  const rivals = [inference, ...fallback].flatMap((model) =>
    idOf(model) === 'custom' ? [] : (providerOf(model)?.agents.hermes.rivals ?? []),
  )
  if (inference.provider && idOf(inference) === 'custom') rivals.push('CUSTOM_BASE_URL')
  out.unset.push(...rivals.filter((name) => !(name in out.env)))

  if (!hasRoomForTools(inference)) {
    for (const platform of ['api_server', 'cli', 'cron', ...Object.keys(channels)]) {
      out.config.push({ path: ['platform_toolsets', platform], value: ['no_mcp'] })
    }
  }
  out.findings = [...(out.findings ?? []), ...[inference, ...fallback].filter(isSmall).map(smallContext)]
}

function renderPrimary(out: Rendered, model: Model): void {
  const set = (path: string[], value: unknown): number => out.config.push({ path, value })
  const id = idOf(model)
  set(['model', 'provider'], id)
  set(['model', 'base_url'], urlOf(model))
  set(['model', 'default'], model.model)
  if (model.keyVariable) set(['model', 'api_key'], `\${${model.keyVariable}}`)
  else if (model.provider) set(['model', 'api_key'], NO_KEY)

  const apiMode = providerOf(model)?.agents.hermes.apiMode
  // Hermes speaks the Responses API only to OpenAI itself.
  if (apiMode)
    set(['model', 'api_mode'], apiMode === 'codex_responses' && id === 'custom' ? 'chat_completions' : apiMode)
  if (model.contextLength) set(['model', 'context_length'], contextOf(model))
  if (isSmall(model)) {
    // For these two, Hermes would ask the server, and refuse its answer.
    set(['auxiliary', 'compression', 'context_length'], CLAIMED_CONTEXT)
    if (model.dialect === 'ollama') set(['model', 'ollama_num_ctx'], CLAIMED_CONTEXT)
  }
}

function renderFallbacks(out: Rendered, primary: Model, fallback: Model[]): void {
  const entries = fallback.map((model) => ({
    provider: providerOf(model)?.agents.hermes.urlVariable ? providerOf(model)?.agents.hermes.id : idOf(model),
    model: model.model,
    base_url: urlOf(model),
    ...(model.keyVariable ? { key_env: model.keyVariable } : { api_key: NO_KEY }),
  }))
  out.config.push({ path: ['fallback_providers'], value: entries })

  for (const [index, model] of fallback.entries()) {
    if (model.contextLength) {
      const value = { base_url: urlOf(model), models: { [model.model]: { context_length: contextOf(model) } } }
      out.config.push({ path: ['providers', `sandkeeper-fallback-${index + 1}`], value })
    }
    redirect(
      out,
      model,
      [...(primary.isAtProvider ? [primary] : []), ...fallback.slice(0, index)],
      [primary, ...fallback],
    )
  }
}

/** Gives a fallback its URL through a variable, which holds for the `earlier` models of its provider too. */
function redirect(out: Rendered, model: Model, earlier: Model[], chain: Model[]): void {
  const { title, keyVariable, agents } = providerOf(model) ?? {}
  const urlVariable = agents?.hermes.urlVariable
  if (!urlVariable || !keyVariable) return
  if (earlier.some(({ provider, baseUrl }) => provider === model.provider && baseUrl !== model.baseUrl)) {
    const message = `Hermes cannot fall back from one URL of ${title} to another`
    const next = `Give the models of ${title} the same baseUrl, or leave provider out where the server is OpenAI-compatible.`
    out.findings = [...(out.findings ?? []), { path: model.path, code: 'spec.unsupported', message, next }]
  } else if (!model.isAtProvider) {
    out.env[urlVariable] = model.baseUrl
    // Hermes reads the URL's variable only beside the key's.
    if (!chain.some((each) => each.keyVariable === keyVariable)) out.env[keyVariable] = NO_KEY
  }
}

const smallContext = ({ path, contextLength }: Model): NonNullable<Rendered['findings']>[number] => ({
  path: [...path, 'contextLength'],
  severity: 'warning',
  code: 'spec.small-context',
  message: `Hermes needs a context of ${MINIMUM_CONTEXT} tokens, so it is told ${CLAIMED_CONTEXT}, and a chat that outgrows ${contextLength} is not summarised in time`,
  next: 'For long chats, use a model with a larger context.',
})
