import { HEAL_WINDOW_MS, REQUESTED } from '../compare/budget.ts'
import type { Desired } from '../model/desired.ts'
import { describeExit, exitOf, nameOf } from '../compare/exits.ts'
import { isServing } from '../compare/launch.ts'
import { isVerdict } from '../compare/verification.ts'
import type { SandboxRecord } from '../model/record.ts'
import { ifPresent } from '../model/observation.ts'
import type { ObservedState } from '../model/observed.ts'
import type { KindsOf } from '../model/step.ts'
import type { Rules } from './rule.ts'

const REMEMBERED_STARTS = 20

function started(_: unknown, record: SandboxRecord): SandboxRecord {
  const { carry } = record
  return {
    ...record,
    failedStarts: 0,
    carry: carry?.into ? { ...carry, into: { ...carry.into, served: true } } : carry,
  }
}

/** Records any exit of the `api` process, but only an out-of-memory kill of another process. */
function lastExit(process: string, desired: Desired, view: ObservedState): SandboxRecord['lastExit'] {
  const exit = exitOf(view, process)
  if (!exit || (process !== 'api' && !exit.outOfMemory)) return undefined
  return { at: view.now, cause: `${nameOf(process)} ${describeExit(exit, desired, view)}` }
}

function recordLaunch(
  process: string,
  { launchedIn }: SandboxRecord,
  view: ObservedState,
): SandboxRecord['launchedIn'] {
  const { operationId } = ifPresent(view.sandbox) ?? {}
  return operationId ? { ...launchedIn, [process]: operationId } : undefined
}

export const agentRules: Rules<KindsOf<'agent'>> = {
  'agent.pace': { touches: [], title: ({ seconds }) => `wait up to ${seconds} s` },
  'agent.stop': {
    touches: ['inside'],
    impact: () => 'downtime',
    title: ({ process }) => `stop ${nameOf(process)}`,
    done: ({ process }, { inside }) => inside.is === 'present' && !inside.value.processes[process],
    // Owners and modes are checked in full only while the agent is down.
    needsReplan: (_, view, _goal, rest) => {
      const planned = (kind: string): boolean => rest.some((step) => step.kind === kind)
      return ifPresent(view.inside)?.misowned !== undefined && planned('agent.start') && !planned('layout.repair')
    },
  },
  'agent.evict': {
    touches: ['inside'],
    impact: () => 'downtime',
    title: () => 'stop the copy of the agent that we did not launch',
    done: (_, { inside }) => inside.is === 'present' && !inside.value.stray,
  },
  'agent.start': {
    touches: ['inside', 'forwards'],
    title: ({ process, port }) => `start ${nameOf(process)} on port ${port}`,
    recordIntent: ({ process, heal }, record, view, { desired }) => ({
      ...record,
      lastExit: lastExit(process, desired, view) ?? record.lastExit,
      starts: process === 'api' ? [...record.starts, view.now].slice(-REMEMBERED_STARTS) : record.starts,
      launchedIn: recordLaunch(process, record, view),
      heals: heal
        ? [...record.heals.filter(({ at }) => view.now - at < HEAL_WINDOW_MS), { at: view.now, cause: heal }]
        : record.heals,
      restarts: record.restarts + (heal && heal !== REQUESTED ? 1 : 0),
      failedStarts: record.failedStarts + 1,
    }),
    done: ({ process }, view, target) => isServing(target, view, process),
    recordResult: started,
  },
  'agent.await': {
    touches: ['inside', 'forwards'],
    title: ({ process }) => `wait for ${nameOf(process)}`,
    done: ({ process }, view) => ifPresent(view.inside)?.processes[process]?.health === 'ok',
    recordResult: started,
  },
  // These two have no `done`: only the probe's own answer shows its result.
  'agent.baseline': { touches: [], title: ({ probes }) => `try the agent before the change (${probes.join(', ')})` },
  'agent.verify': {
    touches: [],
    title: ({ probes }) => `verify the agent (${probes.join(', ')})`,
    recordIntent: (_, record) => ({ ...record, unverified: true }),
    fail: (_, record, _view, { code }) =>
      isVerdict(code) && record.baseline ? { ...record, baseline: { ...record.baseline, for: undefined } } : record,
  },
}
