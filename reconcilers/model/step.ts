import type { BackupOccasion } from './backup.ts'
import type { Handover, Takeover } from './handover.ts'
import type { Location } from './record.ts'

type None = Record<never, never>

export type SnapshotTrigger = 'manual' | 'scheduled' | 'before-restore' | 'final'

/** The code of a scheduled snapshot or backup that was cancelled so that a dead agent or forward can be healed. */
export const GAVE_WAY = 'snapshot.gave-way'

/** Each kind of step with its fields. A step is JSON, and holds names, never future ids or PIDs. */
interface Fields {
  'spec.accept': None
  'spec.commit': None
  'spec.fail': { message: string }
  'key.generate': None
  'ports.reserve': { ports: Record<string, number> }
  'record.remove': None
  'heal.stall': { code: string; message: string }
  'heal.clear': None
  'image.build': { tag: string }
  'image.pull': { tag: string }
  'image.push': { tag: string; registry: string }
  /** Both have the gateway validate the next create request. The first is for a spec with mounts. */
  'mounts.check': None
  'create.check': None
  'sandbox.create': None
  'sandbox.bind': None
  'sandbox.recall': None
  'sandbox.adopt': { service: boolean; endpoint?: string }
  /** `briefly`: only so that its files can be read. `recover`: from Error, by way of a stop. `hostFault`: the host caused that Error. */
  'sandbox.start': { briefly?: boolean; recover?: boolean; hostFault?: boolean }
  'sandbox.stop': None
  /** `empty`: it was never Ready, and so never held data. `final`: no other takes its place. */
  'sandbox.delete': { empty: boolean; final?: boolean }
  'move.switch': { from: Location; to: Location }
  'move.forget': { from: Location }
  'rename.switch': { to: string }
  'rename.finish': { from: string }
  'rename.cancel': { to: string }
  'credential.put': { provider: string; variable: string; digest: string }
  /** `stable`: also switches the credential to a stable placeholder. */
  'credential.describe': { provider: string; variable: string; stable?: true }
  'credential.reclaim': { provider: string }
  'credential.remove': { provider: string }
  'provider.attach': { provider: string }
  'provider.unbind': { provider: string }
  'provider.detach': { provider: string }
  'credentials.await': None
  'policy.set': None
  'marker.publish': { port: number }
  'config.write': None
  'config.lock': None
  'config.unlock': None
  'layout.repair': None
  'files.write': None
  'env.disarm': None
  'agent.pace': { seconds: number }
  'agent.stop': { process: string }
  'agent.evict': None
  /** `heal` names the fault behind a restart that no spec asked for. */
  'agent.start': { process: string; port: number; heal?: string }
  'agent.await': { process: string }
  /** Runs these probes of `verify` under the last working spec, and records which of them fail. */
  'agent.baseline': { probes: string[] }
  'agent.verify': { probes: string[] }
  'forward.start': { process: string; port: number; bind: string }
  'forward.stop': { port: number }
  /** `atStop`: the sandbox is about to be stopped, and the copy is kept in case its container is removed. */
  'workspace.save': { revival: boolean; atStop?: boolean }
  'workspace.restore': None
  'workspace.discard': None
  /** `thenStop`: the sandbox was started just for this. `ofCopy`: of the carried copy, not of the sandbox. */
  'snapshot.create': { occasion: SnapshotTrigger; thenStop?: boolean; ofCopy?: boolean }
  'snapshot.check': { file: string }
  /** With `takeover`, the file is the backup that this host takes the sandbox over from. */
  'snapshot.restore': { file: string; keepLive: boolean; takeover?: Takeover }
  /** Without `state`, the handover ends. */
  'handover.record': Partial<Pick<Handover, 'state' | 'backup'>>
  'handover.take': { takeover: Takeover }
  'handover.confirm': { leaving: boolean }
  'backup.configure': None
  'backup.create': { occasion: BackupOccasion; movedTo?: string; thenStop?: boolean }
  /** Writes the archive `file`. `clone`: it is another sandbox's. `takeKey`: its server key becomes the generated one. */
  'backup.fetch': { id: string; file: string; clone?: boolean; takeKey?: boolean }
}

export interface Change {
  what: string
  before?: string
  after?: string
}

export type StepKind = keyof Fields
/** `place`: a step on images or providers runs there, and not where the sandbox is. */
export type Step<K extends StepKind = StepKind> = {
  [P in K]: { kind: P; reason: string; changes?: Change[]; place?: Location } & Fields[P]
}[K]
export type KindsOf<Prefix extends string> = Extract<StepKind, `${Prefix}.${string}`>
