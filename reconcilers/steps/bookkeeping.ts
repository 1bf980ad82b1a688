import { failedAnotherVerify, probesFor } from '../compare/verification.ts'
import { heldPorts, isRegistered, withFreshBudget, type SandboxRecord } from '../model/record.ts'
import type { KindsOf } from '../model/step.ts'
import type { Rules } from './rule.ts'

const quiet = { impact: () => 'bookkeeping' as const, touches: [] }

const forgetFreedPorts = (record: SandboxRecord): SandboxRecord => ({
  ...record,
  served: record.served.filter((port) => heldPorts(record).includes(port)),
})

const verified = ({ unverified, baseline, ...record }: SandboxRecord): SandboxRecord => record

export const bookkeepingRules: Rules<KindsOf<'spec' | 'key' | 'ports' | 'record' | 'heal'>> = {
  'spec.accept': {
    ...quiet,
    touches: ['files'],
    title: () => 'record the spec',
    recordResult: (_, record, view, target) => {
      const { source, labels, running, replace, protect, revision, fallback } = target
      const accepted = {
        ...record,
        source,
        labels,
        running,
        replace,
        protect,
        paused: { ...record.paused, spec: target.paused },
        // The registry was lost but a workspace copy remains. Its source sandbox and image are unknown.
        ...(!isRegistered(record) &&
          view.carried && { carry: { from: '', image: { tag: '' }, home: { keys: [], files: [] } } }),
      }
      if (fallback || (revision === record.target && !failedAnotherVerify(record, target))) return accepted
      const next = { ...withFreshBudget(accepted), target: revision }
      if (revision === record.applied?.revision) return verified(next)
      return { ...next, unverified: probesFor(target.desired, target.verify).length > 0 || undefined }
    },
  },
  'spec.commit': {
    ...quiet,
    touches: ['files'],
    title: () => 'mark the spec as working',
    recordResult: (_, record, _view, { revision, ports }) =>
      forgetFreedPorts({ ...(revision === record.target ? verified(record) : record), applied: { revision, ports } }),
  },
  'spec.fail': {
    ...quiet,
    title: () => 'mark the spec as Stalled',
    recordResult: ({ message }, record) => ({ ...record, failed: { message, replace: true } }),
  },
  'key.generate': {
    touches: ['files'],
    title: () => 'generate the server key',
    done: (_, view) => view.secrets.generatedKey !== undefined,
  },
  'ports.reserve': {
    touches: ['forwards'],
    title: () => 'reserve ports',
    recordResult: ({ ports }, record) => forgetFreedPorts({ ...record, ports }),
  },
  'record.remove': { touches: [], title: () => 'free its ports, and forget its keys' },
  'heal.stall': {
    ...quiet,
    title: () => 'stop restarting the agent',
    recordResult: ({ code, message }, record) => ({ ...record, stalled: { code, message } }),
  },
  'heal.clear': {
    ...quiet,
    title: () => 'clear the stall',
    recordResult: (_, record) => ({ ...record, stalled: undefined, failedStarts: 0 }),
  },
}
