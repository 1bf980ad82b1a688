// How OpenShell inspects a host. The network rule and the profile of every credential for that host are made from this,
// because OpenShell joins them into one policy and refuses it where they disagree.
import type { Destination } from '../model/desired.ts'
import type { SandboxSpec } from './schema.ts'
import { type Egress, parseDestination } from './expand/expansion.ts'
import { same } from '../model/values.ts'
import type { Endpoint } from '../model/policy.ts'

/** The settings that all endpoints of one host must share. */
export function settingsFor(to: Destination, links: Egress[], { network }: SandboxSpec): Endpoint {
  const inBody = links.some(({ secretInBody = [] }) => secretInBody.some((each) => same(each, to)))
  const inWebSocket = links.some(({ secretInWebSocket = [] }) => secretInWebSocket.some((each) => same(each, to)))
  const slashes = network?.allow?.some(
    (rule) => typeof rule === 'object' && rule.allowEncodedSlash && same(parseDestination(rule.host), to),
  )
  return {
    ...(inBody && { request_body_credential_rewrite: true }),
    ...(inWebSocket && { protocol: 'websocket', websocket_credential_rewrite: true }),
    ...(slashes && { allow_encoded_slash: true }),
  }
}
