// What OpenShell requires of two endpoints that match the same request.
import type { Endpoint } from '../../model/policy.ts'
import { same, unique } from '../../model/values.ts'

export const isInspected = ({ protocol }: Endpoint): boolean => protocol !== undefined && protocol !== 'tcp'

export const FLAGS = ['allow_encoded_slash', 'websocket_credential_rewrite', 'request_body_credential_rewrite'] as const

const ofConnection = ({ protocol, tls, allowed_ips = [] }: Endpoint): Record<string, unknown> => ({
  protocol: protocol === 'tcp',
  tls: tls === 'skip',
  allowed_ips: unique(allowed_ips).sort(),
})

const ofRequests = (endpoint: Endpoint): Record<string, unknown> => ({
  protocol: endpoint.protocol,
  enforcement: endpoint.enforcement ?? 'audit',
  credential_signing: endpoint.credential_signing,
  credential_binding: endpoint.credential_binding,
  ...Object.fromEntries(FLAGS.map((flag) => [flag, endpoint[flag] ?? false])),
})

const shapesRequests = (each: Endpoint): boolean =>
  isInspected(each) || Boolean(each.tls ?? each.credential_binding ?? each.allowed_ips?.length)

/** The settings for which OpenShell would refuse a policy that holds both of two overlapping endpoints. */
export function disagreement(a: Endpoint, b: Endpoint): string[] {
  const compete = shapesRequests(a) && shapesRequests(b) && a.path === b.path
  const [left = {}, right = {}] = [a, b].map((each) => ({ ...ofConnection(each), ...(compete && ofRequests(each)) }))
  return Object.keys(left).filter((key) => !same(left[key], right[key]))
}
