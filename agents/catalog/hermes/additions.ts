import type { Addition } from '../../shared/definition.ts'
import { searchProviders } from '../services/index.ts'

type Setting = Parameters<Addition['isLacking']>[0]

/** The base URLs at which Hermes speaks Anthropic's protocol, for which it imports Anthropic's SDK. */
const ANTHROPIC = /^https:\/\/api\.anthropic\.com(\/|$)|\/anthropic(\/v1)?\/*$/i

const anthropic = { name: 'anthropic', module: 'anthropic', what: "Anthropic's SDK", purpose: "Anthropic's API" }

/** The extras of Hermes that only some models and search providers need. */
export const serviceExtras: {
  name: string
  module: string
  what: string
  purpose: string
  field: string
  isNeeded: (setting: Setting) => boolean
}[] = [
  {
    ...anthropic,
    field: 'inference.baseUrl',
    isNeeded: (setting) => !setting('model.api_mode') && ANTHROPIC.test(String(setting('model.base_url'))),
  },
  {
    ...anthropic,
    field: 'inference.provider',
    isNeeded: (setting) => setting('model.api_mode') === 'anthropic_messages',
  },
  {
    ...anthropic,
    field: 'inference.fallback',
    isNeeded: (setting) =>
      ([setting('fallback_providers')].flat() as ({ provider?: unknown; base_url?: unknown } | undefined)[]).some(
        (entry) => entry?.provider === 'anthropic' || ANTHROPIC.test(String(entry?.base_url)),
      ),
  },
  ...Object.values(searchProviders).flatMap(({ title, agents: { hermes } }) => {
    const isNeeded = (setting: Setting): boolean => setting('web.search_backend') === hermes.backend
    return hermes.extra
      ? [{ ...hermes.extra, what: `${title}'s SDK`, purpose: title, field: 'webSearch', isNeeded }]
      : []
  }),
]

export const additions: Addition[] = serviceExtras.map(({ what, field, isNeeded }) => ({
  what,
  field,
  isLacking: (setting, args) => isNeeded(setting) && !args.EXTRAS && !args.BASE,
}))
