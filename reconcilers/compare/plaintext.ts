// Which endpoints may carry a credential over http://. The opt-in depends on the gateway's release, so it is applied
// when a policy is compared or sent, and is no part of a revision.
import type { Desired, Destination } from '../model/desired.ts'
import type { Capabilities } from '../model/observed.ts'
import type { Endpoint, Policy } from '../model/policy.ts'
import { canonical, mapValues, weakMemoize } from '../model/values.ts'
import { containsEndpoint, overlap } from './endpoints.ts'

const PRIVATE_HOST =
  /^(host\.openshell\.internal|(10\.\d+|172\.(1[6-9]|2\d|3[01])|192\.168)\.\d+\.\d+|\[f[cd][\da-f]{2}:[\da-f:]+\])$/

/** The gateway's host, or an address of RFC 1918 or RFC 4193. */
export const isPrivateHost = (host: string): boolean => PRIVATE_HOST.test(host)

/** The origins of the URLs in the agent's settings. A credential's destination has no scheme of its own. */
const getOrigins = weakMemoize(({ checks, config, env }: Desired): Set<string> => {
  const urls = canonical([checks, config, env]).match(/\bhttps?:\/\/[^\s"\\/?#]+/g) ?? []
  return new Set(urls.flatMap((url) => URL.parse(url)?.origin ?? []))
})

const usesScheme = (desired: Desired, scheme: 'http' | 'https', { host, port }: Destination): boolean =>
  getOrigins(desired).has(URL.parse(`${scheme}://${host}:${port}`)?.origin ?? '')

const mayUsePlaintext = (desired: Desired, destination: Destination): boolean =>
  usesScheme(desired, 'http', destination) || !(destination.port === 443 || usesScheme(desired, 'https', destination))

const getOptIns = weakMemoize(({ network_policies = {} }: Policy): Endpoint[] =>
  Object.values(network_policies).flatMap(({ endpoints }) =>
    endpoints.filter((endpoint) => endpoint.allow_plaintext_credentials),
  ),
)

const hasOptIn = ({ policy }: Desired, endpoint: Endpoint): boolean =>
  getOptIns(policy).some((optIn) => containsEndpoint(optIn, endpoint))

const isPermitted = (desired: Desired, destination: Destination): boolean =>
  hasOptIn(desired, destination) || (isPrivateHost(destination.host) && mayUsePlaintext(desired, destination))

const carriesHttp = ({ tls, protocol }: Endpoint): boolean => tls !== 'skip' && protocol !== 'tcp' && protocol !== 'sql'

function mapEndpoints(policy: Policy, transform: (endpoint: Endpoint) => Endpoint): Policy {
  const rules = mapValues(policy.network_policies ?? {}, (rule) => ({
    ...rule,
    endpoints: rule.endpoints.map(transform),
  }))
  return { ...policy, network_policies: policy.network_policies && rules }
}

/** OpenShell requires the opt-in on every endpoint that matches a request, whichever rule it is in. */
const addOptIns = weakMemoize((desired: Desired): Policy => {
  const destinations = desired.credentials.flatMap((credential) => credential.destinations)
  return mapEndpoints(desired.policy, (endpoint) => {
    const matching = destinations.filter((destination) => overlap(destination, endpoint))
    const needsOptIn =
      hasOptIn(desired, endpoint) || (matching.length > 0 && matching.every((each) => isPermitted(desired, each)))
    return needsOptIn && carriesHttp(endpoint) ? { ...endpoint, allow_plaintext_credentials: true } : endpoint
  })
})

const removeOptIns = weakMemoize((policy: Policy): Policy =>
  getOptIns(policy).length === 0
    ? policy
    : mapEndpoints(policy, ({ allow_plaintext_credentials, ...endpoint }) => endpoint),
)

/** The policy to send to a gateway. One without `requiresPlaintextOptIn` permits plaintext, and rejects the field. */
export const resolvePolicy = (desired: Desired, { requiresPlaintextOptIn }: Capabilities): Policy =>
  requiresPlaintextOptIn ? addOptIns(desired) : removeOptIns(desired.policy)

/** The destinations that the agent calls over http:// with a credential, and that have no opt-in. */
export const findUnpermittedPlaintext = (desired: Desired): (Destination & { variable: string })[] =>
  desired.credentials.flatMap(({ variable, destinations }) =>
    destinations
      .filter((destination) => usesScheme(desired, 'http', destination) && !isPermitted(desired, destination))
      .map((destination) => ({ ...destination, variable })),
  )

export const getPlaintextAdvice = ({ host, port }: Destination): string =>
  `Use https://. On a network that you trust, add under network.allow: { host: "${host}:${port}", allowPlaintextCredentials: true }`
