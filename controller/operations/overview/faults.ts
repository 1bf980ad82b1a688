// What is wrong, each with the command to run next. A command is made of fixed words and a name, never of a message.
import type { Condition } from '../../../reconcilers/status/conditions.ts'
import { haltProblem } from '../../../reconcilers/status/rollout.ts'
import { shortCommit } from '../../sources/git/commit.ts'
import type { FailureStatus, SyncStatus } from '../sync.ts'
import type { Fault, SandboxState } from './documents.ts'
import { layersOf } from './seen.ts'

type Advice = [subject: RegExp, title: string, command: string]

/** By a condition's type and reason. The first that matches counts. */
const FOR_CONDITIONS: Advice[] = [
  [/^Stalled RolledBack/, 'The spec was rolled back', 'events NAME'],
  [/^Stalled/, 'Healing has stopped', 'resume NAME'],
  [/^Paused ByOperator/, 'Paused', 'resume NAME'],
  [/^Paused/, 'Paused', 'status NAME'],
  [/^SandboxReady GatewayUnavailable/, 'The gateway does not answer', 'doctor'],
  [/^SandboxReady NotObserved/, 'The sandbox cannot be observed', 'status NAME'],
  [/^SandboxReady/, 'The sandbox is not ready', 'reconcile --name NAME'],
  [/^DataComplete/, 'The data is incomplete', 'reconcile --name NAME'],
  [/^ExecAvailable/, 'Exec does not work', 'doctor'],
  [/^CredentialsAvailable/, 'A credential is missing', 'reconcile --name NAME'],
  [/^AgentHealthy/, 'The agent is down', 'logs NAME'],
  [/^ForwardsReady/, 'The agent cannot be reached', 'reconcile --name NAME'],
  [/^MarkerPublished/, 'The marker is wrong', 'reconcile --name NAME'],
  [/^AgentReady/, 'The agent is not ready', 'logs NAME'],
  [/^MemorySufficient/, 'Out of memory', 'events NAME'],
  [/^SnapshotsCurrent/, 'Snapshots are behind', 'snapshot create NAME'],
  [/^BackupsCurrent/, 'Backups are behind', 'backup create NAME'],
  [/^PolicyApplied/, 'The policy is overridden', 'doctor'],
  [/Reachable|^Check\//, 'TYPE fails', 'status NAME --refresh'],
]

/** By a failure's code. */
const FOR_FAILURES: [code: RegExp, command: string][] = [
  [/^(replace|sandbox)\./, 'reconcile --dry-run --name NAME'],
  [/^(secret|program|git|gateway|openshell|state)\./, 'doctor'],
]

const commandFor = (words: string, name = ''): string => `sandkeeper ${words.replace('NAME', name)}`

function conditionFault(name: string, { type, reason, message }: Condition, severity: Fault['severity']): Fault[] {
  const [, title, words] = FOR_CONDITIONS.find(([subject]) => subject.test(`${type} ${reason}`)) ?? []
  const cause = message.replace(/^Stalled: /, '')
  return title && words
    ? [{ severity, title: title.replace('TYPE', () => type), message: cause, command: commandFor(words, name) }]
    : []
}

function failureFault({ sandbox, commit, code, message, next }: FailureStatus): Fault {
  const at = commit && `Commit ${shortCommit(commit)}`
  const ofHost = code === 'git.unreachable' ? 'The repository cannot be fetched' : at && `${at} was refused`
  const words = FOR_FAILURES.find(([pattern]) => pattern.test(code))?.[1] ?? (sandbox ? 'events NAME' : 'validate')
  const title = sandbox ? `${at ?? 'The spec'} is not applied` : (ofHost ?? 'The specs are not applied')
  return { severity: 'error', title, message, next, command: commandFor(words, sandbox) }
}

/** The gravest first. Of the layers only the lowest that fails counts, since the rest follow from it. */
export function sandboxFaults(
  name: string,
  state: SandboxState,
  conditions: Condition[],
  failures: FailureStatus[],
): Fault[] {
  // What the last pass found is being replaced.
  if (state === 'Updating') return []
  const holding = (type: string): Condition[] =>
    conditions.filter((each) => each.type === type && each.status === 'True')
  const layers = layersOf(conditions)
  const broken = state === 'Stopped' ? [] : layers.filter(({ status }) => status !== 'True').slice(0, 1)
  const others = conditions.filter(
    (each) => each.status === 'False' && !['Ready', 'Stalled'].includes(each.type) && !layers.includes(each),
  )
  const stalled = holding('Stalled')
  const unapplied = failures.filter(({ code }) => code !== 'spec.stalled' || stalled.length === 0)
  return [
    ...stalled.flatMap((each) => conditionFault(name, each, 'error')),
    ...broken.flatMap((each) => conditionFault(name, each, state === 'Paused' ? 'warning' : 'error')),
    ...unapplied.map(failureFault),
    ...[...others, ...holding('Paused')].flatMap((each) => conditionFault(name, each, 'warning')),
  ]
}

export function hostFaults({ failures, rollout }: SyncStatus): Fault[] {
  const faults = failures.filter(({ sandbox }) => !sandbox).map(failureFault)
  if (!rollout?.halt) return faults
  const { sandbox, message } = rollout.halt
  const [title, command] = [`The rollout is halted at ${sandbox}`, commandFor('events NAME', sandbox)]
  return [...faults, { severity: 'error', title, message, next: haltProblem(rollout.halt).next, command }]
}
