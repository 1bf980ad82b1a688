import type { InspectReply as GuestInside } from '../../agents/shared/protocol.ts'
import type { Desired } from './desired.ts'
import type { ListedBackup } from './handover.ts'
import type { Policy } from './policy.ts'
import type { Problem } from './problem.ts'
import type { ProviderState } from './provider.ts'
import type { Location, SandboxRecord } from './record.ts'
import type { Snapshot } from './retention.ts'
import { absent, ifPresent, type Observation } from './observation.ts'
import type { Step } from './step.ts'
import type { CheckStates } from './check-states.ts'

export interface Capabilities {
  /** False where images, resources, policies and existing providers mean nothing. */
  isolates: boolean
  /** Whether a container engine on this host lists this location's containers and builds its images. */
  engine: boolean
  /** False where root access is impossible: there is no engine, or containers drop all capabilities. */
  root: boolean
  /** The gateway's version, if the gateway reports one. */
  version?: string
  /** The gateway's compute driver, where `engine` is true. */
  driver?: string
  /** By default the gateway refuses a driver's configuration, and every resource that lacks its labels. */
  admitsResources?: boolean
  /** Every name resolves to a private address, behind which the network policy decides. */
  privateNames?: boolean
  /** A placeholder is swapped only in the one place of a request that its profile declares. */
  placesCredentials?: boolean
  /** A placeholder is swapped over http:// only at an endpoint with `allow_plaintext_credentials`. */
  requiresPlaintextOptIn?: boolean
  /** A stop and a start can bring a sandbox back from Error. */
  recoversFromError?: boolean
  /** `tls: terminate` and `tls: passthrough` are refused. */
  refusesTlsModes?: boolean
  /** A sandbox takes `protocol: tcp` only if it was created with such an endpoint. */
  fixesTcpAtCreation?: boolean
  /** `host.openshell.internal` is the host's loopback, and not its address on the containers' bridge. */
  reachesLoopback?: boolean
  /** A profile can keep a credential's placeholder the same across new values. */
  stablePlaceholders?: boolean
  /** A replacement first has the gateway validate the new sandbox's create request. */
  validatesCreate?: boolean
  /** An image needs a CMD or an ENTRYPOINT, although the sandbox runs neither. */
  requiresImageCommand?: boolean
  /** This host lacks the ssh that forwards and uploads need. */
  noSsh?: boolean
}

export interface SandboxState {
  id: string
  /** OpenShell's phase, or ORPHANED. */
  phase: string
  /** The gateway's reason and message. */
  cause?: string
  /** The gateway's reason alone, such as `ContainerExited`. */
  reason?: string
  /** Changes whenever the gateway starts the sandbox's workload. Only known while it is Ready. */
  operationId?: string
  /** When the gateway gives up the create or start in progress. */
  provisioningDeadline?: number
  /** The names of its child sandboxes, as far as the list shows them. */
  children?: string[]
  /** `unregistered`: sandkeeper created the sandbox, but this state folder has no record of it. */
  owner: 'us' | 'adopted' | 'unregistered' | 'foreign'
}

export interface Container {
  id: string
  sandboxId: string
  state: string
  /** Codes for known faults in the container's log. Read only when the sandbox is stuck. */
  signals?: string[]
}

/** A listener on the host that is proven to be a tunnel into this sandbox. */
export interface Forward {
  port: number
  bind: string
  answers: boolean
  tunnel?: { pid: number; startTime: string }
  /** It is a `forward service` process. */
  service?: boolean
  /** Its `--gateway-endpoint`. */
  endpoint?: string
}

export type Configuration = { is: 'parsed'; data: unknown } | { is: 'refused'; why: string }
export type GuestState = Omit<GuestInside, 'config'> & { config: Configuration }

/** The plan being applied to one sandbox. It is written before each effect, for recovery after a crash. */
export interface Journal {
  purpose: 'converge' | 'destroy' | 'undo'
  steps: Step[]
  /** The index of the step that was started last. */
  at: number
}

/** The observed state of one sandbox. `inside` and `forwards` are absent unless the sandbox is Ready. */
export interface ObservedState {
  now: number
  record: SandboxRecord
  journal?: Journal
  revisions: { target?: Desired; applied?: Desired }
  /** Digests of the secrets that have a file of their own, and of those that this shell can read. */
  secrets: { stored: string[]; readable: string[]; generatedKey?: string }
  checks: CheckStates
  /** When the newest good snapshot was taken. Only looked for where the spec has a schedule. */
  latestSnapshot: Observation<number>
  /** The same for the last working spec, where the new spec drops its schedule or has another folder. */
  latestOfApplied?: { folder?: string; taken: Observation<number> }
  /** What a new sandbox would start from: its own last snapshot, or the one that `cloneFrom` names. */
  clone: Observation<Snapshot & { returns?: boolean; recovers?: boolean; sourceRuns?: boolean }>
  /** The snapshots of earlier sandboxes of this name. Both are looked for only before a creation. */
  earlier: Snapshot[]
  /** The lineage of this name's newest snapshot, also where its sandbox was destroyed. */
  lastLineage?: string
  /** This name's backups; absent where there is no repository. Only looked for before a creation, a move or a start. */
  backups?: Observation<ListedBackup[]>
  /** Whether a carried copy is in the state folder. */
  carried: boolean
  capabilities: Capabilities
  sandbox: Observation<SandboxState>
  /** Other gateways and workspaces that have a sandbox of the same name. */
  nameConflicts: Location[]
  container: Observation<Container>
  /** Ids by tag, of the images that the engine has. Only looked for when a sandbox may have to be created. */
  images: Observation<Record<string, string>>
  /** All providers in the workspace, by name. */
  providers: Observation<Record<string, ProviderState>>
  attached: Observation<string[]>
  policy: Observation<Policy>
  /** Why OpenShell rejects the spec's policy. Checked only where it differs from the applied one. */
  policyRejection?: Problem
  /** Why the sandbox has not loaded the policy that the gateway holds for it. */
  policyLoadError?: string
  inside: Observation<GuestState>
  /** Whether we can act as root in the container. */
  root: boolean
  forwards: Observation<{ ours: Forward[]; foreignPorts: number[] }>
  /** Looked for only where the sandbox is adopted, and then in place of `inside`. */
  supervised?: AdoptedAgent
  /** The places that the sandbox may move to, and those where it has left providers. */
  places?: Place[]
  /** What has the name that the sandbox is to get. Looked for only before a rename. */
  newNameHolder?: Observation<string>
  /** The sandbox that this one was taken over from has been started again. */
  originalRuns?: boolean
}

/** A gateway's workspace, as a new sandbox would find it. `sandbox` is the id of one that has the name already. */
export interface Place extends Pick<ObservedState, 'capabilities' | 'providers' | 'images'> {
  place: Location
  sandbox: Observation<string>
}

/** An agent that has its own supervisor. */
export interface AdoptedAgent {
  /** The API port that it announces, and the ports on which it answers inside the sandbox. */
  inside: Observation<{ port?: number; answering: number[] }>
  /** Whether its creator would forward it with `forward service`. */
  service: boolean
  /** By port, the sandbox that the registry gives it to. */
  holders: Record<number, string>
}

/**
 * A part of the state to observe again. `files`: the sandbox's files in the state folder. `phase`: the sandbox and its
 * container. `sandbox`: every part.
 */
export type RefreshScope =
  'files' | 'sandbox' | 'phase' | 'image' | 'providers' | 'policy' | 'inside' | 'forwards' | 'snapshots'

export const phaseOf = (view: ObservedState): string | undefined => ifPresent(view.sandbox)?.phase
/** Whether the sandbox is Ready and was created from this state folder, so that steps may change it. */
export const isReady = (view: ObservedState): boolean =>
  phaseOf(view) === 'Ready' && ifPresent(view.sandbox)?.owner === 'us'
/** Whether this state folder created or adopted the sandbox. */
export const isOurs = (view: ObservedState): boolean => ['us', 'adopted'].includes(`${ifPresent(view.sandbox)?.owner}`)

/** The id of the managed sandbox: the observed one, or else the recorded one. */
export const ownId = (view: ObservedState): string | undefined =>
  isOurs(view) ? ifPresent(view.sandbox)?.id : view.record.sandbox?.id

/** Whether the sandbox is Ready and may be inspected. True for adopted sandboxes too; changes require `isReady`. */
export const isReachable = (view: ObservedState): boolean => phaseOf(view) === 'Ready' && isOurs(view)

/** Whether the process on `port` passes its health probe inside the sandbox. */
export function answersInside({ inside, supervised }: ObservedState, port: number): boolean {
  if (supervised) return ifPresent(supervised.inside)?.answering.includes(port) === true
  return Object.values(ifPresent(inside)?.processes ?? {}).some((each) => each.port === port && each.health === 'ok')
}

/** The phase that sandkeeper gives to a container whose gateway was set up anew and no longer knows it. */
export const ORPHANED = 'Orphaned'
const BROKEN = ['Error', 'Completed', ORPHANED]
/** The gateway moves a sandbox on from these by itself. */
export const IN_TRANSIT = ['Provisioning', 'Starting', 'Stopping', 'Deleting', 'Suspending']

export const isBroken = (view: ObservedState): boolean => BROKEN.includes(phaseOf(view) ?? '')
export const isOrphaned = (view: ObservedState): boolean => phaseOf(view) === ORPHANED
export const isKnownPhase = (phase: string): boolean =>
  ['Ready', 'Stopped', 'Suspended', ...BROKEN, ...IN_TRANSIT].includes(phase)
/** Whether any of the sandbox's forwards answers, whatever its phase. */
export const stillServes = (view: ObservedState): boolean =>
  ifPresent(view.forwards)?.ours.some(({ answers }) => answers) === true

/** True while the carried copy is the only place where the agent's data is. */
export function awaitsWorkspace(view: ObservedState): boolean {
  const { carry } = view.record
  const id = ifPresent(view.sandbox)?.id
  if (!carry) return false
  return id === undefined || isHalfDeleted(view) || isPruned(view) || (id !== carry.from && id !== carry.into?.id)
}

/**
 * Whether the container of a sandbox with a copy from its stop is gone, and the gateway has noticed: its sweep leaves
 * the sandbox in Error, and a failed start in Starting.
 */
export function isPruned(view: ObservedState): boolean {
  const { atStop, from } = view.record.carry ?? {}
  const hasFailed = isBroken(view) || phaseOf(view) === 'Starting'
  return atStop === true && from === ifPresent(view.sandbox)?.id && hasFailed && lacksContainer(view)
}

/** Whether the engine has no container for a sandbox that the gateway lists. */
export const lacksContainer = ({ sandbox, container, capabilities }: ObservedState): boolean =>
  sandbox.is === 'present' && capabilities.engine && container.is === 'absent'

/** Whether the carried copy is from a stop and the sandbox still has its data, so that no replacement is under way. */
export function hasIdleStopCopy(view: ObservedState): boolean {
  const { carry } = view.record
  return carry?.atStop === true && !carry.into && !awaitsWorkspace(view)
}

/** Whether a replacement has copied the workspace, and is not finished. */
export const isBeingReplaced = (view: ObservedState): boolean =>
  view.record.carry !== undefined && !hasIdleStopCopy(view)

/** Whether this host has none of the agent's data: neither a sandbox that may have held any, nor a carried copy. */
export const isMissing = ({ record, sandbox, carried }: ObservedState): boolean =>
  !record.carry && !(carried && !record.spareCopy) && (sandbox.is === 'absent' || record.sandbox?.id === undefined)

/** The delete of a replacement may have begun. The first release noted that only in the journal. */
export function isHalfDeleted({ record: { deleting, carry }, sandbox, journal }: ObservedState): boolean {
  const id = ifPresent(sandbox)?.id
  if (id === undefined || !carry) return false
  if (deleting) return deleting.id === id && !deleting.final
  return id === carry.from && journal?.purpose === 'converge' && journal.steps[journal.at]?.kind === 'sandbox.delete'
}

/** A carried copy that the registry does not know of, as after the loss of the registry. It may be the only one. */
export const hasUnknownCopy = ({ carried, record }: ObservedState): boolean =>
  carried && !record.carry && !record.spareCopy

/** Whether a sandbox that was believed deleted is listed again. */
export const hasReturned = ({ record, sandbox }: ObservedState): boolean =>
  sandbox.is === 'present' && sandbox.value.id === record.sandbox?.former?.id

export const noGuest = { attached: absent, policy: absent, inside: absent }

export const OWNER_LABEL = 'sandkeeper-owner'
export const ATTEMPT_LABEL = 'sandkeeper-attempt'
/** The version of the built-in agent in the sandbox's image, for `import`. Empty where a label cannot hold it. */
export const VERSION_LABEL = 'sandkeeper-agent-version'

/** Decides who owns a sandbox: by the recorded id, or without one by the labels set at creation or by `adopt: true`. */
export function ownerOf(
  sandbox: { id: string; labels: Record<string, string> },
  record: SandboxRecord,
  { installation, adopting }: { installation: string; adopting: boolean },
): SandboxState['owner'] {
  const label = sandbox.labels[OWNER_LABEL]
  const { id: bound, attempt, former } = record.sandbox ?? {}
  if (bound === sandbox.id) return record.adopted ? 'adopted' : 'us'
  if (former?.id === sandbox.id) return 'us'
  if (attempt !== undefined && label === installation && sandbox.labels[ATTEMPT_LABEL] === attempt) return 'us'
  if (bound === undefined && adopting) return 'adopted'
  return label === undefined ? 'foreign' : 'unregistered'
}

/** When the newest snapshot in this revision's folder was taken. */
export const latestSnapshotOf = ({ snapshots }: Desired, view: ObservedState): Observation<number> =>
  view.latestOfApplied && view.latestOfApplied.folder === snapshots.folder
    ? view.latestOfApplied.taken
    : view.latestSnapshot
