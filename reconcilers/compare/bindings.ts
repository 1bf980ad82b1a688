// A policy endpoint's `credential_binding`. OpenShell accepts one only while its provider is attached.
import type { Policy } from '../model/policy.ts'
import { unique } from '../model/values.ts'

export const listBoundProviders = ({ network_policies = {} }: Policy): string[] =>
  unique(
    Object.values(network_policies).flatMap(({ endpoints = [] }) =>
      endpoints.flatMap((endpoint) => endpoint.credential_binding?.provider ?? []),
    ),
  )

/** The policy without the endpoints that are bound to `provider`, and without the rules that have no others. */
export function removeBoundEndpoints(policy: Policy, provider: string): Policy {
  const rules = Object.entries(policy.network_policies ?? {}).flatMap(([name, { endpoints = [], ...rule }]) => {
    const remaining = endpoints.filter((endpoint) => endpoint.credential_binding?.provider !== provider)
    return remaining.length > 0 ? [[name, { ...rule, endpoints: remaining }] as const] : []
  })
  return { ...policy, network_policies: Object.fromEntries(rules) }
}
