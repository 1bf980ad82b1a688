// The state of each layer of a sandbox, for `status`. Types and reasons are fixed words that scripts can match.
import { isAnswering } from '../concerns/adoption.ts'
import { stalledProblem } from '../concerns/agent.ts'
import { conflict } from '../concerns/forwards.ts'
import { describePhase } from '../concerns/sandbox.ts'
import type { Target } from '../model/desired.ts'
import { allChecks } from '../compare/checks.ts'
import { lostPlaceholders } from '../compare/drift.ts'
import { memoryKill, nameOf, recentMemoryKill } from '../compare/exits.ts'
import { processesOf } from '../compare/launch.ts'
import { failedSpec } from '../planner/plan.ts'
import { ifPresent } from '../model/observation.ts'
import { backupHealth } from './backup-health.ts'
import { snapshotHealth } from './snapshot-health.ts'
import {
  awaitsWorkspace,
  isOurs,
  isReachable,
  isReady,
  lacksContainer,
  latestSnapshotOf,
  type ObservedState,
} from '../model/observed.ts'

export interface Condition {
  type: string
  status: 'True' | 'False' | 'Unknown'
  reason: string
  message: string
}

type ConditionState = Omit<Condition, 'type'>
const yes = (reason: string, message: string): ConditionState => ({ status: 'True', reason, message })
const no = (reason: string, message: string): ConditionState => ({ status: 'False', reason, message })
const unsure = (reason: string, message: string): ConditionState => ({ status: 'Unknown', reason, message })

/** `Ready` comes first, and repeats the lowest layer that fails. */
export function conditionsOf(target: Target, view: ObservedState): Condition[] {
  const layers = typed({
    SandboxReady: sandbox(view),
    DataComplete: data(view),
    ...(isReady(view) && {
      ExecAvailable: exec(view),
      CredentialsAvailable: credentials(target, view),
      AgentHealthy: agent(target, view),
      ForwardsReady: forwards(target, view),
      MarkerPublished: marker(target, view),
    }),
    ...(view.supervised && isReachable(view) && supervised(target, view)),
  })
  const failing = layers.find(({ status }) => status !== 'True')
  const ready = { ...(failing ?? yes('Serving', 'the agent answers through its forward')), type: 'Ready' }
  return [
    ready,
    ...layers,
    ...typed({ PolicyApplied: policy(view), AgentReady: readiness(view), MemorySufficient: memory(target, view) }),
    ...typed({
      SnapshotsCurrent: snapshotHealth(target.desired, view.record, latestSnapshotOf(target.desired, view), view.now),
    }),
    ...typed({ BackupsCurrent: backupHealth(target.desired.name, view.record, view.now) }),
    ...checks(target, view),
    ...typed({ EngineAvailable: engine(view), Stalled: stall(target, view), Paused: pause(view) }),
  ]
}

const typed = (verdicts: Record<string, ConditionState | undefined>): Condition[] =>
  Object.entries(verdicts).flatMap(([type, verdict]) => (verdict ? [{ type, ...verdict }] : []))

function sandbox(view: ObservedState): ConditionState {
  const { sandbox, container } = view
  if (sandbox.is === 'unknown') return unsure('GatewayUnavailable', sandbox.why.message)
  if (sandbox.is === 'absent') {
    return container.is === 'present'
      ? unsure('Disagreement', 'the gateway does not list the sandbox, but its container exists')
      : no('Missing', 'the sandbox does not exist')
  }
  const { phase } = sandbox.value
  if (!isOurs(view)) return no('Foreign', 'another sandbox has taken this name')
  if (phase === 'Stopped' && lacksContainer(view))
    return no('ContainerMissing', 'the sandbox is stopped, and its container has been removed')
  return (phase === 'Ready' ? yes : no)(phase, describePhase(view))
}

function data(view: ObservedState): ConditionState | undefined {
  if (view.record.restoring) return no('RestoreIncomplete', 'a restore is incomplete, so the agent does not start')
  if (view.record.handover && view.record.running)
    return no('HandoverIncomplete', 'another host may have newer data, so the agent does not start')
  return awaitsWorkspace(view)
    ? no('ReplaceIncomplete', 'the workspace is still in the state folder, waiting to be restored')
    : undefined
}

function checks({ desired }: Target, view: ObservedState): Condition[] {
  return (isReady(view) ? allChecks(desired) : []).map(({ name }) => {
    const state = view.checks[name]
    const verdict = state
      ? (state.outcome === 'ok' ? yes : no)(state.reason, state.detail)
      : unsure('NotRun', 'the check has not run yet')
    return { type: name, ...verdict }
  })
}

function engine({ capabilities, container, record }: ObservedState): ConditionState | undefined {
  if (!capabilities.isolates) return undefined
  if (container.is === 'unknown') return unsure('EngineDown', container.why.message)
  return capabilities.engine
    ? yes('Available', 'the container engine answers')
    : no('NoEngine', `${record.sandbox?.image.reference ? '' : 'image builds and '}repairs as root are unavailable`)
}

function exec({ inside }: ObservedState): ConditionState {
  if (inside.is === 'unknown') return unsure('ExecFailed', inside.why.message)
  return ifPresent(inside)?.privileged ? no('RunsAsRoot', 'exec runs as root') : yes('Answering', 'the helper answers')
}

const unseen = unsure('ExecFailed', 'the inside of the sandbox cannot be seen')

function credentials({ desired }: Target, view: ObservedState): ConditionState | undefined {
  const { inExec, inAgent } = lostPlaceholders(desired, view)
  if (inExec.length > 0) {
    const why = "the provider is detached, or the gateway's credential key has changed"
    return no('PlaceholderMissing', `the sandbox gets no placeholder for ${inExec.join(', ')}: ${why}`)
  }
  if (inAgent.length === 0) return undefined
  return no('PlaceholderMissing', `the agent was launched without a placeholder for ${inAgent.join(', ')}`)
}

function policy({ policy }: ObservedState): ConditionState | undefined {
  if (policy.is !== 'unknown' || policy.why.code !== 'policy.global') return undefined
  return no('GlobalPolicy', [policy.why.message, policy.why.next].filter(Boolean).join('. '))
}

/** Not part of `Ready`: the agent answers, and a restart would not bring a channel back. */
function readiness({ inside }: ObservedState): ConditionState | undefined {
  const told = Object.entries(ifPresent(inside)?.processes ?? {}).filter(([, each]) => each.readiness)
  const [process, running] = told.find(([, each]) => !each.readiness?.ready) ?? []
  if (!process) return told.length > 0 ? yes('Ready', 'the agent says that it is ready') : undefined
  const failing = running?.readiness?.failing.join(', ')
  return no(
    'NotReady',
    `${nameOf(process)} runs, but says that it is not ready${failing ? `; failing: ${failing}` : ''}`,
  )
}

function memory({ desired, ports }: Target, view: ObservedState): ConditionState | undefined {
  const kill = memoryKill(desired, view, Object.keys(ports)) ?? recentMemoryKill(view.record, view.now)
  return kill ? no('OutOfMemory', kill) : undefined
}

function agent(target: Target, view: ObservedState): ConditionState {
  const inside = ifPresent(view.inside)
  if (!inside) return unseen
  if (inside.stray) return no('Unmanaged', `an unmanaged agent process runs as uid ${inside.stray.uid}`)
  for (const [process, port] of processesOf(target)) {
    const running = inside.processes[process]
    const kill = memoryKill(target.desired, view, [process])
    if (kill) return no('OutOfMemory', kill)
    if (!running) return no('NotRunning', `${nameOf(process)} is not running`)
    if (running.port !== port) return no('WrongPort', `${nameOf(process)} runs on ${running.port}, not ${port}`)
    if (running.health === 'starting') return no('Starting', `${nameOf(process)} does not answer yet`)
    if (running.health === 'failing') return no('Unhealthy', `${nameOf(process)} does not answer on port ${port}`)
  }
  const { pid, uid } = inside.processes.api ?? {}
  return yes('Healthy', `the agent runs as PID ${pid}, uid ${uid}`)
}

/** Conditions of an adopted sandbox. Ports other than `api` count only while something answers on them. */
function supervised(target: Target, view: ObservedState): Record<string, ConditionState> {
  const { api = 0 } = target.ports
  const used = Object.entries(target.ports).filter(([process, port]) => process === 'api' || isAnswering(view, port))
  const silent =
    view.supervised?.inside.is === 'unknown' ? unseen : no('Unhealthy', `the agent does not answer on port ${api}`)
  return {
    AgentHealthy: isAnswering(view, api) ? yes('Adopted', 'the agent answers, under its own supervisor') : silent,
    ForwardsReady: forwards({ ...target, ports: Object.fromEntries(used) }, view),
  }
}

function marker(target: Target, view: ObservedState): ConditionState {
  const found = ifPresent(view.inside)?.marker
  if (!found) return unseen
  if (found.is === 'missing') return no('MarkerMissing', 'the marker is missing')
  if (found.is !== 'valid') return no('MarkerInvalid', found.why)
  if (found.port !== target.ports.api)
    return no('MarkerStale', `the marker names ${found.port}, not ${target.ports.api}`)
  return found.owner === 'root'
    ? yes('RootOwned', `the marker names ${found.port}, and root owns it`)
    : yes('UserOwned', `the marker names ${found.port}, and the sandbox user owns it`)
}

function forwards(target: Target, view: ObservedState): ConditionState {
  if (view.forwards.is === 'unknown') return unsure('ForwardsUnknown', view.forwards.why.message)
  const { ours = [], foreignPorts = [] } = ifPresent(view.forwards) ?? {}
  for (const [, port] of processesOf(target)) {
    const forward = ours.find((each) => each.port === port)
    if (!forward && foreignPorts.includes(port)) return no('PortConflict', conflict(port).message)
    if (!forward) return no('ForwardMissing', `port ${port} is not forwarded`)
    if (!forward.answers) return no('ForwardSilent', `nothing answers through the forward on port ${port}`)
  }
  return yes('Forwarded', `forwarded: ${ours.map(({ bind, port }) => `${bind}:${port}`).join(', ')}`)
}

function stall({ desired }: Target, { record }: ObservedState): ConditionState {
  const cause = record.stalled
    ? stalledProblem(desired.name, record, record.stalled)
    : record.failed && failedSpec(record.failed)
  if (!cause) return no('NotStalled', 'the sandbox is reconciled normally')
  const ofSpec = record.failed?.kept ? 'Unverified' : 'RolledBack'
  return yes(record.stalled ? 'HealingStopped' : ofSpec, `${cause.message}. ${cause.next}`)
}

function pause({ record: { paused } }: ObservedState): ConditionState | undefined {
  if (paused.operator) return yes('ByOperator', 'paused until "sandkeeper resume"')
  return paused.spec ? yes('BySpec', 'the spec says paused: true') : undefined
}

export function urlsOf({ desired, ports }: Target): Record<string, string> {
  const entries = Object.entries(ports).map(([name, port]) => [
    name,
    `http://${reach(desired.ports[name]?.bind)}:${port}`,
  ])
  return Object.fromEntries(entries) as Record<string, string>
}

/** The address at which this host reaches a listener. */
export const reach = (bind = '127.0.0.1'): string => (bind === '0.0.0.0' ? '127.0.0.1' : bind)
