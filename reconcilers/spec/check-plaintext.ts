import { containsEndpoint } from '../compare/endpoints.ts'
import { getPlaintextAdvice, isPrivateHost } from '../compare/plaintext.ts'
import { same } from '../model/values.ts'
import { type Expansion, parseDestination } from './expand/expansion.ts'
import { textsIn } from './references.ts'
import type { Finding, ValidSpec } from './valid-spec.ts'

/** Warns at each http:// URL that sends a credential to a public host without `allowPlaintextCredentials`. */
export function* checkPlaintextUrls(
  { spec, host }: Pick<ValidSpec, 'spec' | 'host'>,
  { links }: Expansion,
): Generator<Finding> {
  if (host.runtime === 'local') return
  const optIns = (spec.network?.allow ?? []).flatMap((rule) =>
    typeof rule === 'object' && rule.allowPlaintextCredentials ? [parseDestination(rule.host)] : [],
  )
  const httpPaths = textsIn(spec).flatMap(([path, text]) => (text.startsWith('http://') ? [path] : []))
  for (const { path, destinations, credentials } of links) {
    const [destination] = destinations
    if (!destination || Object.keys(credentials).length === 0 || !httpPaths.some((each) => same(each, path))) continue
    if (isPrivateHost(destination.host) || optIns.some((optIn) => containsEndpoint(optIn, destination))) continue
    yield {
      path,
      severity: 'warning',
      code: 'spec.plaintext',
      message: `a credential goes to ${destination.host} unencrypted, which OpenShell 0.1.15 and later refuse`,
      next: getPlaintextAdvice(destination),
    }
  }
}
