import type { Variant } from '../../shared/definition.ts'
import { isAtLeast } from '../version.ts'
import { openclaw } from './manifest.ts'

/** The earliest release that is known to have all of these keys. OpenClaw does not start with an unknown key. */
const FIRST_WITH_SSRF_OPTIONS = '2026.9.6'

const base: Variant = { manifest: openclaw.manifest }

const withSsrfOptions: Variant = {
  manifest: {
    ...openclaw.manifest,
    config: {
      file: 'openclaw.json',
      format: 'json',
      // OpenShell resolves every name into 198.18.0.0/15, and applies its own policy to the connection.
      privateNamesDefaults: {
        'tools.web.fetch.ssrfPolicy.allowRfc2544BenchmarkRange': true,
        'browser.ssrfPolicy.allowRfc2544BenchmarkRange': true,
        'cron.webhookSsrfPolicy.allowRfc2544BenchmarkRange': true,
      },
    },
  },
}

export const getVariant = (version: string | undefined): Variant =>
  version && isAtLeast(version, FIRST_WITH_SSRF_OPTIONS) ? withSsrfOptions : base
