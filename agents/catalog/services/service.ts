// What a data file says of a service. Under `agents`, it has what differs between the built-in agents.
import type { DialectName } from '../../shared/dialects.ts'

export interface ModelProvider {
  title: string
  baseUrl: string
  dialect: DialectName
  /** The variable from which its clients read the key. Unset where it needs no key. */
  keyVariable?: string
  /** A path that refuses a wrong key, where the list of models is public. */
  keyPath?: string
  agents: {
    hermes: AgentDialect & {
      /** Its `model.provider`. Without one, it is a custom endpoint. */
      id?: string
      apiMode: 'chat_completions' | 'codex_responses' | 'anthropic_messages'
      /** Variables that Hermes would prefer to our key or URL. */
      rivals?: string[]
    }
    openclaw: AgentDialect & {
      id: string
      api: string
      /** More keys of `models.providers.ID`. */
      settings?: Record<string, unknown>
    }
  }
}

/** Where an agent departs from the dialect that a spec implies. */
export interface AgentDialect {
  /** At the provider's host it speaks the provider's dialect, even for a plain `baseUrl`. */
  knowsHost?: boolean
  /** Under a `baseUrl` of the spec's own, it speaks only OpenAI's dialect, which the provider serves at this path. */
  openAiPath?: string
  /** It takes a fallback's URL only from this variable, and its key only from the provider's usual one. */
  urlVariable?: string
}

export interface SearchProvider {
  title: string
  host: string
  keyVariable: string
  /** The header that carries the key. Without one, it is a bearer token. */
  keyHeader?: string
  agents: {
    hermes: AgentSearch & {
      backend: string
      /** The extra of Hermes that it needs, and the Python module which that installs. */
      extra?: { name: string; module: string }
      /** Variables that would send the key elsewhere. */
      rivals?: string[]
    }
    /** `package` is the plugin's name in the scope @openclaw. `isInImage` says that the Dockerfile's PLUGINS has it. */
    openclaw: AgentSearch & { id: string; package: string; isInImage?: boolean }
  }
}

export interface AgentSearch {
  /** It sends the key in the request's body. */
  keyInBody?: boolean
}
