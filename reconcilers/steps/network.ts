import { resolvePolicy } from '../compare/plaintext.ts'
import { sameNetwork } from '../compare/policy.ts'
import type { SandboxRecord } from '../model/record.ts'
import { ifPresent } from '../model/observation.ts'
import { unique, without } from '../model/values.ts'
import { answersInside, ownId } from '../model/observed.ts'
import type { KindsOf } from '../model/step.ts'
import type { Rules } from './rule.ts'

const withoutTunnel = ({ port }: { port: number }, record: SandboxRecord): SandboxRecord => ({
  ...record,
  tunnels: record.tunnels && without(record.tunnels, `${port}`),
})

export const networkRules: Rules<KindsOf<'policy' | 'forward'>> = {
  'policy.set': {
    touches: ['policy'],
    title: () => 'set the network policy',
    done: (_, { policy, capabilities }, { desired }) =>
      policy.is === 'present' && sameNetwork(policy.value, resolvePolicy(desired, capabilities)),
  },
  'forward.start': {
    touches: ['forwards'],
    title: ({ bind, port }) => `forward ${bind}:${port}`,
    done: ({ port, bind }, view) => {
      const forward = ifPresent(view.forwards)?.ours.find((each) => each.port === port && each.bind === bind)
      return forward !== undefined && (forward.answers || !answersInside(view, port))
    },
    recordIntent: withoutTunnel,
    recordResult: ({ port }, record, view) => {
      const { tunnel } = ifPresent(view.forwards)?.ours.find((each) => each.port === port) ?? {}
      const tunnels = tunnel && { ...record.tunnels, [port]: { ...tunnel, sandboxId: ownId(view) ?? '' } }
      return { ...record, served: unique([...record.served, port]), tunnels: tunnels ?? record.tunnels }
    },
  },
  'forward.stop': {
    touches: ['forwards'],
    impact: () => 'downtime',
    title: ({ port }) => `stop forward ${port}`,
    done: ({ port }, view) => ifPresent(view.forwards)?.ours.every((each) => each.port !== port) === true,
    recordResult: withoutTunnel,
  },
}
