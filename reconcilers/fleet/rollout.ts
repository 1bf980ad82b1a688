// The order of a staged rollout: whose turn it is, when a stage has soaked, and what halts the rest.
import type { Rollout, RolloutSettings, Stage } from '../model/rollout.ts'
import { compare, getOwn } from '../model/values.ts'
import type { Member } from './rollout-members.ts'

export interface RolloutInput {
  settings: RolloutSettings
  source: string
  commit?: string
  members: Member[]
  now: number
}

type Halt = NonNullable<Rollout['halt']>
type Members = ReadonlyMap<string, Member>

/**
 * The rollout after `previous`, given where each sandbox stands. Only admissions and soaks are remembered. A halt is
 * derived anew each time, and so ends when its cause does. Undefined if there is nothing to roll out or to show.
 */
export function advanceRollout(previous: Rollout | undefined, input: RolloutInput): Rollout | undefined {
  const { settings, source, commit, now } = input
  const members: Members = new Map(input.members.map((member) => [member.name, member]))
  const open = previous?.state === 'complete' ? undefined : previous
  const resumed = open?.state === 'halted' && open.commit !== commit ? restartSoak(open) : open
  const stages = (resumed?.stages ?? stillSoaking(previous, input)).flatMap(
    (stage) => withoutSuperseded(stage, members) ?? [],
  )
  const queue = queueOf(input.members, stages, open)
  if (!open && queue.length === 0) return previous
  // Until each has had a pass, it is not known whose change interrupts its agent.
  const isUndecided = input.members.some((each) => isPending(each) && each.isSelected && !each.pass)
  if (open && stages.length + queue.length === 0)
    return isUndecided ? { ...open, stages, waiting: [], commit } : undefined

  const last = stages.at(-1)
  const current = last && !last.passed ? soak(last, members, input) : undefined
  if (current) stages[stages.length - 1] = current
  const halt = haltOf(stages, members)
  const isBusy = current !== undefined && !current.passed
  const facts = { source, commit, started: open?.started ?? now, halt }

  const hasArrived = !isBusy || current.readySince !== undefined
  if (!halt && hasArrived && queue.length === 0 && !isUndecided) {
    const done = stages.map((stage) => ({ ...withStates({ ...stage, passed: true }, members), passed: stage.passed }))
    return { ...facts, state: 'complete', stages: done, waiting: [] }
  }
  const next = halt || isBusy || isUndecided ? [] : nextStage(queue, input.members, settings)
  if (next.length > 0) {
    const sandboxes = next.map(({ name, revision }) => ({ name, revision, state: 'changing' as const }))
    stages.push({ first: next.some(({ isFirst }) => isFirst), sandboxes })
  }
  const soakEnds =
    isBusy && !halt && current.readySince !== undefined ? current.readySince + settings.soakMs : undefined
  return {
    ...facts,
    state: halt ? 'halted' : soakEnds === undefined ? 'progressing' : 'soaking',
    stages: stages.map((stage) => withStates(stage, members, halt)),
    waiting: batches(
      queue.filter((member) => !next.includes(member)),
      settings,
    ),
    soakEnds,
  }
}

/** Whether a sandbox may begin its change to this revision. */
export function isAdmitted(rollout: Rollout | undefined, name: string, revision: string): boolean {
  if (rollout?.state !== 'progressing' && rollout?.state !== 'soaking') return false
  return rollout.stages.some(({ sandboxes }) =>
    sandboxes.some((each) => each.name === name && each.revision === revision),
  )
}

/** The selected sandboxes that the rollout needs a pass of: their turn has come, or their soak has ended. */
export function duePasses(rollout: Rollout | undefined, members: Member[], now: number): string[] {
  const { stages = [], soakEnds = Infinity } = rollout ?? {}
  const inLastStage = new Set(stages.at(-1)?.sandboxes.map(({ name }) => name))
  return members.flatMap(({ name, revision, isSelected, pass }) => {
    if (!isSelected || !pass) return []
    const hasSoaked = inLastStage.has(name) && now >= soakEnds && pass.at < soakEnds
    return hasSoaked || (pass.deferred && isAdmitted(rollout, name, revision)) ? name : []
  })
}

/** Forgets the restarts in the current soak, which then begins again. */
export const restartSoak = (rollout: Rollout): Rollout => ({
  ...rollout,
  stages: rollout.stages.map((stage) => (stage.passed ? stage : { first: stage.first, sandboxes: stage.sandboxes })),
})

/** A rollout is complete before its last stage has soaked. One that follows at once waits for the rest of that soak. */
const stillSoaking = (complete: Rollout | undefined, { settings, now }: RolloutInput): Stage[] =>
  (complete?.stages ?? []).filter(({ passed, readySince = -Infinity }) => !passed && now < readySince + settings.soakMs)

const isPending = ({ change, isStopped }: Member): boolean => change === 'pending' && !isStopped

/** A sandbox leaves its stage when its spec changes again, is removed or has been undone since, or when it is stopped before it has failed. */
function withoutSuperseded(stage: Stage, members: Members): Stage | undefined {
  const sandboxes = stage.sandboxes.filter(({ name, revision }) => {
    const member = members.get(name)
    if (stage.passed && member?.change === 'pending') return false
    return member?.revision === revision && (!member.isStopped || member.change === 'failed')
  })
  return sandboxes.length > 0 ? { ...stage, sandboxes } : undefined
}

/** The sandboxes that wait for their turn, in order. Those that this run leaves out keep their place. */
function queueOf(members: Member[], stages: Stage[], open: Rollout | undefined): Member[] {
  const admitted = new Set(stages.flatMap(({ sandboxes }) => sandboxes.map(({ name }) => name)))
  const waited = new Set(open?.waiting.flatMap(({ sandboxes }) => sandboxes))
  const waits = (member: Member): boolean => {
    if (!member.isSelected) return waited.has(member.name) && !member.isStopped
    return isPending(member) && (member.pass?.deferred ?? waited.has(member.name))
  }
  return members
    .filter((member) => !admitted.has(member.name) && waits(member))
    .sort((a, b) => Number(b.isFirst) - Number(a.isFirst) || compare(a.name, b.name))
}

function nextStage(queue: Member[], members: Member[], { batch }: RolloutSettings): Member[] {
  const selected = queue.filter(({ isSelected }) => isSelected)
  const first = selected.filter(({ isFirst }) => isFirst)
  if (first.length > 0) return first
  // One that is being created, or changed without an interruption, goes first too.
  const isUnproven = members.some((each) => each.isFirst && each.isSelected && isPending(each))
  return isUnproven ? [] : selected.slice(0, batch)
}

function batches(queue: Member[], { batch }: RolloutSettings): Rollout['waiting'] {
  const names = (first: boolean): string[] => queue.flatMap(({ name, isFirst }) => (isFirst === first ? name : []))
  const [first, rest] = [names(true), names(false)]
  return [
    ...(first.length > 0 ? [{ first: true, sandboxes: first }] : []),
    ...Array.from({ length: Math.ceil(rest.length / batch) }, (_, index) => ({
      first: false,
      sandboxes: rest.slice(index * batch, (index + 1) * batch),
    })),
  ]
}

const membersIn = ({ sandboxes }: Stage, members: Members): Member[] =>
  sandboxes.flatMap(({ name }) => members.get(name) ?? [])

/** A soak begins when the whole stage is Ready, and passes once each sandbox has been seen Ready after its end. */
function soak(stage: Stage, members: Members, { settings: { soakMs }, now }: RolloutInput): Stage {
  const all = membersIn(stage, members)
  const hasArrived = ({ change, isSelected, pass }: Member): boolean =>
    change === 'applied' && (!isSelected || (pass ? !pass.deferred : stage.readySince !== undefined))
  if (!all.every((member) => hasArrived(member) && !faultOf(member, stage))) return { ...stage, readySince: undefined }

  const restarts = stage.restarts ?? Object.fromEntries(all.map((each) => [each.name, each.restarts]))
  // The clock may have been set back.
  const readySince = Math.min(stage.readySince ?? now, now)
  const ends = readySince + soakMs
  const isSeenAfter = ({ isSelected, pass }: Member): boolean => !isSelected || (pass !== undefined && pass.at >= ends)
  const passed = soakMs === 0 || (now >= ends && all.every(isSeenAfter))
  return { ...stage, restarts, readySince, ...(passed && { passed }) }
}

function haltOf(stages: Stage[], members: Members): Halt | undefined {
  const faults = new Map(
    stages.flatMap((stage) =>
      membersIn(stage, members).map((member) => [member.name, faultOf(member, stage)] as const),
    ),
  )
  for (const member of members.values())
    if (member.isFirst && !faults.has(member.name)) faults.set(member.name, changeFault(member))
  const [sandbox, message] = [...faults].find(([, fault]) => fault) ?? []
  return sandbox && message ? { sandbox, message } : undefined
}

/** Why a sandbox's change has not worked. */
function changeFault(member: Member): string | undefined {
  const { change, fault, obstacle, pass } = member
  if (change === 'failed') return fault
  return isPending(member) && !pass?.deferred ? (obstacle ?? pass?.error) : undefined
}

function faultOf(member: Member, { passed, restarts }: Stage): string | undefined {
  // The pass of its turn has not ended, so a rollback may still be under way. Its stage holds up the rest meanwhile.
  if (member.pass?.deferred && !passed) return undefined
  if (member.change !== 'applied') return changeFault(member)
  if (member.fault || passed) return member.fault
  if (member.restarts > (getOwn(restarts, member.name) ?? Infinity)) return 'its agent had to be restarted in the soak'
  return member.pass?.unready ? `it is not Ready: ${member.pass.unready}` : undefined
}

function withStates(stage: Stage, members: Members, halt?: Halt): Stage {
  const stateOf = (name: string): Stage['sandboxes'][number]['state'] => {
    const member = members.get(name)
    if (name === halt?.sandbox || member?.change === 'failed') return 'failed'
    return stage.passed ? 'done' : member?.change === 'applied' ? 'soaking' : 'changing'
  }
  return { ...stage, sandboxes: stage.sandboxes.map((each) => ({ ...each, state: stateOf(each.name) })) }
}
