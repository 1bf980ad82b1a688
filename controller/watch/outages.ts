// A pass heals an agent before it reports what it saw. Until it ends, its steps tell which layers are down.
import type { Step, StepKind } from '../../reconcilers/model/step.ts'
import type { Condition } from '../../reconcilers/status/conditions.ts'
import { impactOf, titleOf } from '../../reconcilers/steps/rules.ts'
import { withReady } from '../operations/overview/seen.ts'
import type { Seen } from '../state/sightings.ts'

const [SANDBOX, AGENT, FORWARDS] = ['SandboxReady', 'AgentHealthy', 'ForwardsReady']

/** The layers that are down while a step runs, and the one that is up once it has worked. */
const LAYERS: Partial<Record<StepKind, { down: string[]; up?: string }>> = {
  'sandbox.create': { down: [SANDBOX, AGENT], up: SANDBOX },
  'sandbox.start': { down: [SANDBOX, AGENT], up: SANDBOX },
  'sandbox.stop': { down: [SANDBOX, AGENT] },
  'sandbox.delete': { down: [SANDBOX, AGENT] },
  'agent.stop': { down: [AGENT] },
  'agent.evict': { down: [AGENT] },
  'agent.pace': { down: [AGENT] },
  'agent.start': { down: [AGENT], up: AGENT },
  'agent.await': { down: [AGENT], up: AGENT },
  'forward.start': { down: [FORWARDS], up: FORWARDS },
}

/** What the steps of the pass in hand have shown. */
export interface PassSoFar extends Pick<Seen, 'activity' | 'updating'> {
  down: Condition[]
}

export const NO_STEPS: PassSoFar = { down: [] }

export function afterStart(pass: PassSoFar, step: Step): PassSoFar {
  const updating = pass.updating || step.kind === 'spec.accept'
  // Before a change, the old agent serves while the new one waits for its turn to start.
  const layers = updating && step.kind === 'agent.pace' ? [] : (LAYERS[step.kind]?.down ?? [])
  const fresh = layers
    .filter((layer) => pass.down.every(({ type }) => type !== layer))
    .map((type): Condition => ({
      type,
      status: 'False',
      reason: updating ? 'Updating' : 'Healing',
      message: step.reason,
    }))
  const activity = impactOf(step) === 'bookkeeping' ? pass.activity : titleOf(step)
  return { updating, activity, down: [...pass.down, ...fresh] }
}

export const afterSuccess = (pass: PassSoFar, step: Step): PassSoFar => ({
  ...pass,
  down: pass.down.filter(({ type }) => type !== LAYERS[step.kind]?.up),
})

/** What the last pass saw, corrected by the steps since. */
export function during(seen: Seen, { down, activity, updating }: PassSoFar): Seen {
  const isUp = ({ type }: Condition): boolean => down.every((each) => each.type !== type)
  const conditions = down.length > 0 ? withReady([...down, ...seen.conditions.filter(isUp)]) : seen.conditions
  return { ...seen, conditions, activity, updating: updating || undefined }
}
