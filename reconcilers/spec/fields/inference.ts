import { Type } from 'typebox'
import { modelProviders, searchProviders } from '../../../agents/catalog/services/index.ts'
import { annotated, closed, oneOf } from '../../../agents/shared/schema-parts.ts'
import { about, either, optional, url, word } from './parts.ts'
import { Secret, SECRET_TITLE } from './secret.ts'

const PLACEHOLDER = 'The sandbox gets only a placeholder for it.'

export const MIN_CONTEXT = 1024

const model = {
  provider: optional(
    annotated(oneOf(...Object.keys(modelProviders)), about("Gives the URL, the network rule and the key's place.")),
  ),
  baseUrl: optional(annotated(url, about("In place of the provider's URL. Alone, an OpenAI-compatible endpoint."))),
  model: word,
  apiKey: optional(
    either([...Secret(PLACEHOLDER).anyOf, Type.Null()], {
      title: SECRET_TITLE,
      ...about(`${PLACEHOLDER} null: no key, not even a Host's default.`),
    }),
  ),
  contextLength: optional(Type.Integer({ minimum: MIN_CONTEXT, ...about("The model's context, in tokens.") })),
}

export const Inference = closed(
  {
    ...model,
    fallback: optional(
      Type.Array(
        closed(model),
        about("Tried in order when the model fails. One without provider and baseUrl has the first model's."),
      ),
    ),
  },
  about("The agent's model, at a named provider or at an OpenAI-compatible endpoint."),
)

export const WebSearch = closed(
  { provider: oneOf(...Object.keys(searchProviders)), apiKey: Secret(PLACEHOLDER) },
  about("The service behind the agent's search tool."),
)
