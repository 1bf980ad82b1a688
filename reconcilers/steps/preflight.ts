import type { Rules } from './rule.ts'

export const preflightRules: Rules<'mounts.check' | 'create.check'> = {
  'mounts.check': { touches: [], title: () => 'check that the gateway permits mounts' },
  'create.check': { touches: [], title: () => 'check that the gateway accepts the new sandbox' },
}
