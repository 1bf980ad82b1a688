// What a schema cannot say about a Sandbox's models. Paths are relative to its `spec`.
import { modelProviders } from '../../agents/catalog/services/index.ts'
import type { AgentDefinition, Settings } from '../../agents/shared/definition.ts'
import { CONTEXT_FOR_TOOLS, hasRoomForTools } from '../../agents/shared/models.ts'
import { getOwn } from '../model/values.ts'
import type { Finding } from './valid-spec.ts'

export function* checkInference(name: string, agent: AgentDefinition, settings: Settings): Generator<Finding> {
  yield* agent.render?.(settings).findings ?? []
  const { inference } = settings
  if (!inference) return
  const lacks = (path: string[], key: string, next: string): Finding => {
    return { path, onKey: true, code: 'spec.missing-key', message: `spec.${path.join('.')} lacks "${key}"`, next }
  }
  if (!inference.baseUrl) {
    yield lacks(
      inference.path,
      'baseUrl',
      `Add it, or set provider to one of: ${Object.keys(modelProviders).join(', ')}.`,
    )
    return
  }

  const chain = [inference, ...inference.fallback]
  for (const [index, { path, provider, baseUrl, isAtProvider, model, keyVariable }] of chain.entries()) {
    const atUrl = chain.slice(0, index).filter((each) => each.baseUrl === baseUrl)
    const needed = isAtProvider && getOwn(modelProviders, provider ?? '')?.keyVariable
    if (needed && !keyVariable && atUrl.every((each) => each.keyVariable)) {
      const next = `Add apiKey: { fromEnv: ${needed} }. A Host's default key counts only for the Host's own provider.`
      yield lacks(path, 'apiKey', next)
    }
    if (atUrl.some((each) => each.model === model)) {
      const message = `"${model}" at this URL is already tried before this fallback`
      yield { path, code: 'spec.overlap', message, next: 'Name another model or provider, or remove it.' }
    }
  }

  if (!agent.render && inference.fallback.length > 0) {
    const message = `agent ${name} takes no fallback`
    yield { path: ['inference', 'fallback'], code: 'spec.unsupported', message, next: 'Write fallback: [].' }
  }
  if (agent.render && !hasRoomForTools(inference)) {
    yield {
      path: ['inference', 'contextLength'],
      severity: 'warning',
      code: 'spec.no-tools',
      message: `a context of ${inference.contextLength} tokens has no room for tools, so the agent can only chat`,
      next: `For tools, MCP servers and search, use a model with a context of ${CONTEXT_FOR_TOOLS} or more.`,
    }
  }
}
