import type { Takeover } from '../model/handover.ts'
import { absent } from '../model/observation.ts'
import type { ObservedState } from '../model/observed.ts'
import type { SandboxRecord } from '../model/record.ts'
import type { KindsOf } from '../model/step.ts'
import { digestOf } from '../model/values.ts'
import type { Rules } from './rule.ts'

/** The record of a sandbox that this host has taken over. Data that was `restored` begins a new lineage. */
export function takenOver(
  record: SandboxRecord,
  { generation, previousHost, claim }: Takeover,
  { now, restored }: { now: number; restored: boolean },
): SandboxRecord {
  const id = digestOf([now, generation, record.lineage?.id, record.sandbox?.id, record.source.host]).slice(0, 12)
  const lineage = (!restored && record.lineage) || { id }
  return {
    ...record,
    lineage: { ...lineage, generation, previousHost },
    lastBackup: record.lastBackup && {
      ...record.lastBackup,
      outdated: 'this host has taken the sandbox on since its last backup',
    },
    owned: { ...record.owned, files: (restored && record.handover?.files) || record.owned.files },
    handover: claim ? { state: 'claiming' } : undefined,
  }
}

const TITLES = { leaving: 'begin the handover', held: 'hold the agent back', claiming: 'begin the claim' }

export const handoverRules: Rules<KindsOf<'handover'>> = {
  'handover.record': {
    impact: () => 'bookkeeping',
    touches: [],
    title: ({ state }) => (state ? TITLES[state] : 'give up the handover'),
    recordResult: ({ state, backup }, record) => ({
      ...record,
      handover: state && { ...record.handover, state, backup },
    }),
  },
  'handover.take': {
    impact: () => 'bookkeeping',
    touches: [],
    title: () => 'take the sandbox on',
    predict: (_, { record }): Partial<ObservedState> =>
      record.lineage ? {} : { latestSnapshot: absent, latestOfApplied: undefined },
    recordResult: ({ takeover }, record, { now }) => takenOver(record, takeover, { now, restored: false }),
  },
  'handover.confirm': {
    touches: ['snapshots'],
    title: () => 'check that no other host has claimed the sandbox',
    recordResult: ({ leaving }, record) => ({ ...record, handover: leaving ? { state: 'leaving' } : undefined }),
  },
}
