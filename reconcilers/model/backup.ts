// Backups: a Host's settings for them, what the registry keeps of them, and what a repository lists.
import { type Static, Type } from 'typebox'
import { closed, oneOf } from '../../agents/shared/schema-parts.ts'

const { Optional: optional } = Type
const Names = Type.Array(Type.String())
const Secret = closed({ reference: Type.String(), digest: Type.String() })
const Count = optional(Type.Integer({ minimum: 1 }))

/** How many to keep: the newest ones, and the newest of each hour, day and so on that has one. */
export const Keep = closed({ last: Count, hourly: Count, daily: Count, weekly: Count, monthly: Count, yearly: Count })
export type Keep = Static<typeof Keep>

/** A Host's `backup`, with digests in place of its secrets. It is no part of a revision, and is never rolled back. */
export const BackupSettings = closed({
  repository: Type.String(),
  /** The Host's name. */
  host: Type.String(),
  everyMs: Type.Number(),
  keep: optional(Keep),
  password: Secret,
  env: Type.Record(Type.String(), Type.Union([Secret, Type.String()])),
})
export type BackupSettings = Static<typeof BackupSettings>

/** `move`: the last on this host, for another to start from. `claim`: the first on this host, before the agent starts. */
export const BackupOccasion = oneOf('manual', 'scheduled', 'move', 'claim')
export type BackupOccasion = Static<typeof BackupOccasion>

/** The newest backup that this host made of a sandbox, so that no ordinary pass has to ask the repository. */
export const LastBackup = closed({
  id: Type.String(),
  at: Type.Number(),
  repository: Type.String(),
  sandbox: Type.String(),
  lineage: optional(Type.String()),
  occasion: BackupOccasion,
  movedTo: optional(Type.String()),
  /** The sandbox's earlier names. */
  formerly: Names,
  /** The databases that it holds sound. */
  sound: Names,
  /** The id of the last backup before a database went missing, which retention spares. */
  spared: optional(Type.String()),
  /** No agent ran while it was taken. */
  atRest: Type.Boolean(),
  /** Why a new backup is due before its time. */
  outdated: optional(Type.String()),
  /** Since when, and why, the backups that have expired could not be removed. */
  unpruned: optional(closed({ since: Type.Number(), why: Type.String() })),
})
export type LastBackup = Static<typeof LastBackup>

/** Why the last attempt failed, until one succeeds. */
export const BackupFailure = closed({ code: Type.String(), message: Type.String() })

/** A backup, as a repository lists it. Lists are in the order of `inOrder`. */
export interface Backup {
  /** The id of restic's snapshot. */
  id: string
  sandbox: string
  /** The name of the Host that made it. */
  host: string
  lineage: string
  /** Goes up with each new lineage of this name, so that a host that comes back cannot make old data the newest. */
  generation: number
  /** The Host that this lineage's data came from. */
  previousHost?: string
  /** One more than the highest of this sandbox's name that the repository had. */
  sequence: number
  /** In milliseconds since 1970. */
  taken: number
  occasion: BackupOccasion
  /** For a `move`, the Host that is to start from it. */
  movedTo?: string
  agent: string
  ports: Record<string, number>
  /** The sandbox's earlier names. */
  formerly: string[]
  /** A database of the home, which the backup before held sound, is damaged in it or left out. */
  damaged: boolean
  /** Its size, and how much it added to the repository. */
  bytes: number
  addedBytes: number
}

/** Oldest first, and not by time, since the clocks of hosts can differ. */
export const inOrder = (a: Backup, b: Backup): number =>
  a.generation - b.generation ||
  Number(b.occasion === 'claim') - Number(a.occasion === 'claim') ||
  a.sequence - b.sequence ||
  a.taken - b.taken

export const shortId = (id: string): string => id.slice(0, 8)

/** A sandbox's backups, with those from before it was renamed. `lastId` is its last, which may still have the old name. */
export function backupsOf<T extends Backup>(all: T[], name: string, lastId?: string): T[] {
  const own = all.filter(({ sandbox, id }) => sandbox === name || id === lastId)
  const known = new Set(own.flatMap((each) => [each.sandbox, ...each.formerly].map((as) => `${as} ${each.lineage}`)))
  return all.filter(({ sandbox, lineage }) => known.has(`${sandbox} ${lineage}`))
}

/** Finds a backup by its id, or by at least its first eight characters. `latest` is the newest that is not damaged. */
export const pickBackup = <T extends Backup>(backups: T[], id: string): T | undefined =>
  backups.findLast((each) => (id === 'latest' ? !each.damaged : id.length >= 8 && each.id.startsWith(id)))

/** Whether the record's last backup is of the sandbox as it is now: of its name and its data, in today's repository. */
export function isCurrent(
  last: LastBackup | undefined,
  name: string,
  { backup, lineage }: { backup?: BackupSettings; lineage?: { id: string } },
): last is LastBackup {
  return last?.sandbox === name && last.repository === backup?.repository && last.lineage === lineage?.id
}
