import type { ServiceOverrides, Variant } from '../../shared/definition.ts'
import { isAtLeast } from '../version.ts'
import { credentialPatterns } from './credentials.ts'
import { hermes, PROBE_SESSION } from './manifest.ts'
import { BUNDLED_PYTHON, FIRST_WITH_NUMBERED_TAG, isOnPypi, parseReleaseNumber } from './release.ts'
import { removedFeatures } from './removed-features.ts'

const { manifest } = hermes

const pypi: Variant = {
  manifest: {
    ...manifest,
    config: { file: 'config.yaml', format: 'yaml' },
    state: {
      ...manifest.state,
      credentials: credentialPatterns.pypi,
      regenerable: manifest.state?.regenerable?.filter((pattern) => pattern !== 'tools'),
    },
    chat: {
      path: '/v1/chat/completions',
      // These releases reuse a deleted id, so the next probe deletes what an interrupted one left.
      probe: {
        ...manifest.chat?.probe,
        headers: { 'X-Hermes-Session-Id': PROBE_SESSION },
        delete: `/api/sessions/${PROBE_SESSION}`,
      },
    },
  },
}

/** Every release can reach Gemini this way, and 1.0 in no other. */
const GEMINI: ServiceOverrides = { gemini: { requiresOpenAiPath: true } }

/** A key that is declared for the body is swapped in the Authorization header too, so Tavily needs no override. */
const unknown: Variant = { manifest, services: GEMINI, binaries: [BUNDLED_PYTHON] }
const dateTagged: Variant = { manifest }
const numbered: Variant = {
  manifest,
  services: { ...GEMINI, tavily: { keyInBody: false } },
  // These releases load every plugin before they answer, which takes minutes on a busy host.
  startupTimeout: '5m',
}
const withoutMovedPlugins: Variant = { ...numbered, removedFeatures }

export function getVariant(version: string | undefined): Variant {
  const number = parseReleaseNumber(version ?? '')
  if (!number) return unknown
  if (isOnPypi(number)) return pypi
  if (isAtLeast(number, '2026')) return dateTagged
  if (isAtLeast(number, '1.0')) return withoutMovedPlugins
  return isAtLeast(number, FIRST_WITH_NUMBERED_TAG) ? numbered : dateTagged
}
