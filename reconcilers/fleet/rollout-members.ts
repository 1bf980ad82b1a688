// What a rollout needs to know of each sandbox.
import { failedAnotherVerify } from '../compare/verification.ts'
import type { ResolvedSpec } from '../model/desired.ts'
import type { Records, SandboxRecord } from '../model/record.ts'
import { afterRename, declaredName } from '../model/rename.ts'
import type { RolloutSettings } from '../model/rollout.ts'
import { getOwn } from '../model/values.ts'
import type { Fleet } from './fleet.ts'

/** How a sandbox's last pass went. */
export interface Pass {
  /** What `rolloutRevision` gave for its spec. */
  revision: string
  /** When it began. */
  at: number
  /** It left the change for the sandbox's turn. */
  deferred: boolean
  /** Why the sandbox is not Ready. */
  unready?: string
  error?: string
}

export interface Member {
  name: string
  revision: string
  isFirst: boolean
  /** Whether this run reconciles it. */
  isSelected: boolean
  isStopped: boolean
  change: 'applied' | 'pending' | 'failed'
  /** Why its change failed, or else why it is Stalled. */
  fault?: string
  /** Why no pass can apply its change. */
  obstacle?: string
  restarts: number
  /** Absent until a pass on this revision has ended. */
  pass?: Pass
}

export interface RolloutFleet extends Fleet {
  /** The registered sandboxes whose specs cannot be read. */
  unreadable?: string[]
  /** The registered sandboxes whose specs are gone. They take no part. */
  removed?: string[]
}

/** A spec's revision, the same before and after its sandbox is renamed. */
export const rolloutRevision = (spec: ResolvedSpec): string =>
  (spec.desired.renameTo ? afterRename(spec) : spec).revision

/** The spec under the name that its sandbox has now, which a rename may have changed since the spec was resolved. */
export const underCurrentName = (spec: ResolvedSpec, records: Records): ResolvedSpec =>
  spec.desired.renameTo && !records.has(spec.desired.name) ? afterRename(spec) : spec

/** Every sandbox of the host, by the name in its spec. One without a spec in this run is as the registry has it. */
export function membersOf(
  { first }: RolloutSettings,
  { selected, others, unreadable = [], removed = [] }: RolloutFleet,
  records: Records,
  passes: ReadonlyMap<string, Pass>,
): Member[] {
  const isFirst = (labels: Record<string, string>): boolean =>
    first !== undefined && Object.entries(first).every(([key, value]) => getOwn(labels, key) === value)
  const known = new Set(removed)

  const declared = (resolved: ResolvedSpec, isSelected: boolean): Member => {
    const spec = underCurrentName(resolved, records)
    const [name, revision] = [declaredName(spec.desired), rolloutRevision(spec)]
    const record = records.get(spec.desired.name)
    const pass = passes.get(name)
    known.add(spec.desired.name)
    return {
      ...{ name, revision, isSelected, isFirst: isFirst(spec.labels), isStopped: !spec.running },
      ...progressOf(record, spec),
      obstacle: spec.paused || record?.paused.operator ? 'the sandbox is paused' : undefined,
      pass: pass?.revision === revision ? pass : undefined,
    }
  }
  const registered = (name: string, record: SandboxRecord): Member => ({
    ...{ name, revision: record.target, isSelected: false, isFirst: false, isStopped: !record.running },
    ...progressOf(record),
    // Its spec may hold the same change as the others.
    ...(unreadable.includes(name) &&
      isFirst(record.labels) && { isFirst: true, change: 'pending', obstacle: 'its spec cannot be read' }),
  })

  const withSpecs = [...selected.map((each) => declared(each, true)), ...others.map((each) => declared(each, false))]
  return [...withSpecs, ...[...records].flatMap(([name, record]) => (known.has(name) ? [] : registered(name, record)))]
}

/** Without a spec, it goes by the one that the registry has accepted. */
function progressOf(
  record: SandboxRecord | undefined,
  spec?: ResolvedSpec,
): Pick<Member, 'change' | 'fault' | 'restarts'> {
  const { failed, target, applied, stalled, restarts = 0 } = record ?? {}
  const revision = spec?.revision ?? target
  if (record && failed && target === revision && !(spec && failedAnotherVerify(record, spec))) {
    const fate = failed.kept ? 'failed, and there is nothing to roll back to:' : 'was rolled back, because'
    return { change: 'failed', fault: `its change ${fate} ${failed.message}`, restarts }
  }
  const fault = stalled && `the sandbox is Stalled: ${stalled.message}`
  return applied?.revision === revision ? { change: 'applied', fault, restarts } : { change: 'pending', restarts }
}
