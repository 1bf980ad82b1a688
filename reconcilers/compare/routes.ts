import type { Check } from '../../agents/shared/protocol.ts'
import type { Desired } from '../model/desired.ts'
import { unique } from '../model/values.ts'

const CHANNEL_HOSTS = { slack: 'slack.com', discord: 'discord.com' }

/**
 * By check name: the binaries that any rule admits to the check's host. A check is left out where that cannot be told
 * from the policy, since an attached provider or a rule without binaries can admit others.
 */
export function getAdmittedBinaries({ policy, providers }: Desired, checks: Check[]): Record<string, string[]> {
  if (providers.length > 0) return {}
  const entries = checks.flatMap((check) => {
    const hostname = getHostname(check)
    const rules = Object.values(policy.network_policies ?? {}).filter(({ endpoints = [] }) =>
      endpoints.some(({ host = '*' }) => hostname?.endsWith(host.toLowerCase().replace(/^.*\*/, ''))),
    )
    if (rules.length === 0 || rules.some(({ binaries }) => !binaries?.length)) return []
    return [[check.name, unique(rules.flatMap(({ binaries = [] }) => binaries.map(({ path }) => path)))] as const]
  })
  return Object.fromEntries(entries)
}

function getHostname(check: Check): string | undefined {
  if (check.kind === 'command') return undefined
  if (check.kind === 'inference') return URL.parse(check.baseUrl)?.hostname
  return check.kind === 'telegram' ? URL.parse(check.apiUrl)?.hostname : CHANNEL_HOSTS[check.kind]
}
