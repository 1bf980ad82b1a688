import type { CheckResult } from '../../shared/protocol.ts'
import type { Answer } from '../../system/outbound.ts'

export type ProbeResult = Omit<CheckResult, 'name'>
export const verdict = (outcome: ProbeResult['outcome'], reason: string, detail: string): ProbeResult => ({
  outcome,
  reason,
  detail,
})

export const DENIED = verdict('functional', 'PolicyDenied', 'the network policy refuses the request')

/** Classifies the HTTP failures that mean the same for every service. */
export function commonFault({ status, body }: Answer): ProbeResult | undefined {
  if (status === 403 && /policy_denied|credential_endpoint_mismatch/.test(body)) return DENIED
  if (status === 403 && body.includes('credential_placement_mismatch')) {
    const detail = 'OpenShell does not allow the credential in this part of a request. The key itself was not tried'
    return verdict('functional', 'CredentialMisplaced', detail)
  }
  if (status === 500 && body.includes('credential_unavailable')) {
    return verdict(
      'functional',
      'CredentialUnavailable',
      'OpenShell has no credential for this placeholder. Or its endpoint does not allow plain HTTP',
    )
  }
  if (status === 402 || status === 429) return verdict('functional', 'Limited', `HTTP ${status}`)
  return status >= 500 ? verdict('transport', 'Unreachable', `HTTP ${status}`) : undefined
}
