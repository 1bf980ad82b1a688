// Which snapshots count, and which may go. A lineage is the life of one sandbox's data: it goes on through a replacement,
// and a sandbox that is created in any other way begins a new one. Lists are in the order of creation, not of the clock.
import type { SandboxRecord } from './record.ts'
import type { SnapshotTrigger } from './step.ts'

export interface Snapshot {
  sandbox: string
  id: string
  file: string
  /** In milliseconds since 1970. */
  taken: number
  occasion: SnapshotTrigger
  /** A database of the home, which an earlier snapshot holds sound, is damaged in it or left out. */
  damaged: boolean
  /** The databases that it holds unchecked, damaged or not at all. */
  unsound?: string[]
  bytes: number
  /** Absent in a snapshot from the first release, and in one that was copied here by hand. */
  lineage?: string
  /** Its sandbox started empty beside an earlier one's snapshots, and nobody has chosen between the two. */
  provisional?: boolean
  /** It was the newest when its sandbox was destroyed. */
  ended?: boolean
  /** It was taken under an earlier name of this sandbox. */
  renamed?: boolean
}

/**
 * Whether a snapshot can be `latest`. One taken before a restore cannot, so that a repeated restore picks the same one.
 */
export const isGood = ({ damaged, occasion }: Snapshot): boolean => !damaged && occasion !== 'before-restore'

/** Finds a snapshot by id. `latest` is the newest good one, and is provisional only if there is no other. */
export function pick(snapshots: Snapshot[], id: string): Snapshot | undefined {
  if (id !== 'latest') return snapshots.find((each) => each.id === id)
  return snapshots.findLast((each) => isGood(each) && !each.provisional) ?? snapshots.findLast(isGood)
}

/** The good snapshots taken since the sandbox was last destroyed. */
export const sinceLastDestroy = (snapshots: Snapshot[]): Snapshot[] =>
  snapshots.slice(snapshots.findLastIndex(({ ended, occasion }) => ended || occasion === 'final') + 1).filter(isGood)

/** The good snapshots of the record's lineage, and the snapshot that the sandbox was recreated from. */
export function ownSnapshots(snapshots: Snapshot[], { lineage }: SandboxRecord): Snapshot[] {
  if (!lineage) return sinceLastDestroy(snapshots)
  return snapshots.filter((each) => isGood(each) && (each.lineage === lineage.id || each.file === lineage.origin))
}

/**
 * The snapshots of `lineage` to delete. Good, before-restore and damaged ones each keep `keep`; final ones never
 * expire.
 */
export function expired(snapshots: Snapshot[], lineage: string | undefined, keep: number): Snapshot[] {
  const own = snapshots.filter((each) => each.lineage === lineage && each.occasion !== 'final')
  const isSafety = ({ occasion }: Snapshot): boolean => occasion === 'before-restore'
  const kinds = [own.filter(isGood), own.filter(isSafety), own.filter((each) => each.damaged && !isSafety(each))]
  return kinds.flatMap((group) => group.slice(0, -keep))
}

const UNITS: [ms: number, name: string][] = [
  [86_400_000, 'day'],
  [3_600_000, 'hour'],
  [60_000, 'minute'],
]

export function describeAge(taken: number, now: number): string {
  if (taken > now) return 'dated in the future'
  const [ms, unit] = UNITS.find(([size]) => now - taken >= size) ?? [1000, 'second']
  const count = Math.floor((now - taken) / ms)
  return `${count} ${unit}${count === 1 ? '' : 's'} old`
}
