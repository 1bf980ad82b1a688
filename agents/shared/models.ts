// A spec's models and search provider, as an agent's renderer gets them.
import type { DialectName } from './dialects.ts'

export interface Model {
  /** Where in the spec it stands. */
  path: string[]
  /** Unset for a plain `baseUrl`. */
  provider?: string
  baseUrl: string
  /** Whether `baseUrl` is the named provider's own. */
  isAtProvider: boolean
  dialect: DialectName
  model: string
  /** The variable that holds the key, or its placeholder. */
  keyVariable?: string
  contextLength?: number
}

/** What a check looks for at a model's endpoint. */
export interface ExpectedModel {
  model: string
  dialect: DialectName
  /** Whether the spec names a provider. Otherwise a model that is not listed may work all the same. */
  isNamed: boolean
  /** A path that refuses a wrong key, where the list of models is public. */
  keyPath?: string
}

export interface WebSearch {
  provider: string
  keyVariable: string
}

/** An agent's instructions and tool definitions would fill most of a context that is smaller. */
export const CONTEXT_FOR_TOOLS = 32_000

export const hasRoomForTools = ({ contextLength = Infinity }: Model): boolean => contextLength >= CONTEXT_FOR_TOOLS
