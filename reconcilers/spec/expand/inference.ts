import { modelProviders } from '../../../agents/catalog/services/index.ts'
import type { AgentDialect, ModelProvider } from '../../../agents/catalog/services/service.ts'
import type { ServiceOverrides } from '../../../agents/shared/definition.ts'
import { dialects } from '../../../agents/shared/dialects.ts'
import type { Model } from '../../../agents/shared/models.ts'
import type { Desired } from '../../model/desired.ts'
import { getOwn, same } from '../../model/values.ts'
import type { HostSpec, SandboxSpec } from '../schema.ts'
import { bearer, destinationOfUrl, type Expansion } from './expansion.ts'

/** A name of our own, since agents take well-known ones as the key of some vendor. */
export const MODEL_KEY = 'SANDKEEPER_MODEL_KEY'

type Choice = Omit<NonNullable<SandboxSpec['inference']>, 'fallback'>
type Endpoint = Pick<Model, 'provider' | 'baseUrl' | 'isAtProvider' | 'dialect'>

/** Adds the model and its fallbacks: the agent's settings, and a network rule and a credential for each endpoint. */
export function wireInference(
  wiring: Expansion,
  { inference, agent }: SandboxSpec,
  runtime: HostSpec['runtime'],
  overrides: ServiceOverrides,
): void {
  if (!inference) return
  const chain: { model: Model; apiKey: Choice['apiKey'] }[] = []
  const endpointFor = (choice: Choice): Endpoint =>
    endpointOf(choice.provider || choice.baseUrl ? choice : inference, agent, runtime, overrides)
  const fallbackEndpoints = (inference.fallback ?? []).map(endpointFor)
  for (const [index, choice] of [inference, ...(inference.fallback ?? [])].entries()) {
    const path = index === 0 ? ['inference'] : ['inference', 'fallback', `${index - 1}`]
    const endpoint = endpointFor(choice)
    const { provider, baseUrl, isAtProvider, dialect } = endpoint
    const atUrl = chain.filter(({ model }) => model.provider === provider && model.baseUrl === baseUrl)
    const { apiKey = atUrl[0]?.apiKey } = choice
    const sharing = atUrl.find((each) => same(each.apiKey, apiKey))?.model

    const known = getOwn(modelProviders, provider ?? '')
    const habits = known && ofAgent(known, agent)
    const isRedirected = habits?.urlVariable && fallbackEndpoints.some((each) => same(each, endpoint))
    const isFree = !chain.some(({ model }) => model.keyVariable === known?.keyVariable)
    const usual = habits && (isAtProvider || isRedirected) && atUrl.length === 0 && isFree && known.keyVariable
    const variable = sharing?.keyVariable ?? (usual || (index === 0 ? MODEL_KEY : `SANDKEEPER_FALLBACK_${index}_KEY`))
    const keyVariable = apiKey ? variable : undefined
    chain.push({
      model: { path, ...endpoint, model: choice.model, keyVariable, contextLength: choice.contextLength },
      apiKey,
    })
    if (sharing || !baseUrl) continue

    const name = dialects[dialect].keyHeader
    wiring.links.push({
      name: index === 0 ? 'model' : `fallback_${index}`,
      path: [...path, choice.baseUrl ? 'baseUrl' : choice.provider ? 'provider' : 'model'],
      destinations: destinationOfUrl(baseUrl),
      credentials: apiKey
        ? { [variable]: name ? { reference: apiKey, placement: { in: 'header', name } } : bearer(apiKey) }
        : {},
    })
  }
  const [first, ...fallback] = chain.map(({ model }) => model)
  wiring.settings.inference = first && { ...first, fallback }
}

const ofAgent = ({ agents }: ModelProvider, agent: string): AgentDialect | undefined =>
  getOwn<AgentDialect>(agents, agent)

function endpointOf(
  { provider, baseUrl }: Choice,
  agent: string,
  runtime: HostSpec['runtime'],
  overrides: ServiceOverrides,
): Endpoint {
  const known = getOwn(modelProviders, provider ?? '')
  if (!known) {
    const recognised = Object.values(modelProviders).find(
      (each) =>
        ofAgent(each, agent)?.knowsHost && same(destinationOfUrl(each.baseUrl), destinationOfUrl(baseUrl ?? '')),
    )
    return { baseUrl: baseUrl ?? '', isAtProvider: false, dialect: recognised?.dialect ?? 'openai' }
  }
  const { dialect } = known
  const own = runtime === 'local' ? known.baseUrl.replace('host.openshell.internal', '127.0.0.1') : known.baseUrl
  const url = baseUrl?.replace(new RegExp(`(${dialects[dialect].redundantPath ?? ''})?/*$`), '') ?? own
  const openAiPath = (url !== own || overrides[provider ?? '']?.requiresOpenAiPath) && ofAgent(known, agent)?.openAiPath
  if (!openAiPath) return { provider, baseUrl: url, isAtProvider: url === own, dialect }
  return {
    provider,
    baseUrl: url.endsWith(openAiPath) ? url : url + openAiPath,
    isAtProvider: false,
    dialect: 'openai',
  }
}

/** `InferenceReachable`, and `FallbackReachable/N` for each fallback. */
export function inferenceChecks({ inference }: Expansion['settings']): Desired['checks'] {
  const chain = inference ? [inference, ...inference.fallback] : []
  return chain.map(({ provider, baseUrl, isAtProvider, dialect, model, keyVariable }, index) => ({
    name: index === 0 ? 'InferenceReachable' : `FallbackReachable/${index}`,
    kind: 'inference',
    baseUrl,
    keyVariable,
    expects: {
      model,
      dialect,
      isNamed: provider !== undefined,
      keyPath: isAtProvider ? getOwn(modelProviders, provider ?? '')?.keyPath : undefined,
    },
    everyMs: index === 0 ? 60_000 : 300_000,
    restart: false,
  }))
}
