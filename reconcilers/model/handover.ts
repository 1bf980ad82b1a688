// Which host may run a sandbox, as a shared backup repository shows it. Each takeover begins a new generation of the
// sandbox's backups, so nothing that an earlier holder still writes can become the newest.
import { type Static, Type } from 'typebox'
import { closed, oneOf } from '../../agents/shared/schema-parts.ts'
import type { Backup } from './backup.ts'

/** While a record has one, its agent does not start. */
export const Handover = closed({
  /**
   * `leaving`: the spec names another host, and the last backup is still to be written.
   * `held`: the sandbox's files may be stale or missing, and are not backed up.
   * `claiming`: they are the newest, and the other hosts have yet to be told so.
   */
  state: oneOf('leaving', 'held', 'claiming'),
  /** The backup that is being restored. */
  backup: Type.Optional(Type.String()),
  /** The files in that backup's home that sandkeeper wrote. */
  files: Type.Optional(Type.Array(Type.String())),
})
export type Handover = Static<typeof Handover>

/** How this host becomes a sandbox's holder. */
export interface Takeover {
  generation: number
  /** The Host that held it before. */
  previousHost?: string
  /** There are several Hosts, so a backup must announce it before the agent starts. */
  claim: boolean
}

/** A backup, with the file that it would be fetched to. */
export type ListedBackup = Backup & { file: string }

/**
 * Of the backups of one name, those of `host` and of the hosts that have shared the sandbox with it. The rest are of an
 * unrelated sandbox of the same name, which other specs keep in the same repository.
 */
function sharedWith<T extends Backup>(backups: T[], host: string): T[] {
  const hosts = new Set([host])
  const generations = new Set<number>()
  const hostsOf = ({ host, previousHost, movedTo }: Backup): string[] => [host, previousHost ?? host, movedTo ?? host]
  for (let found: T[] = []; ;) {
    const more = backups.filter((each) => generations.has(each.generation) || hostsOf(each).some((it) => hosts.has(it)))
    if (more.length === found.length) return found
    found = more
    for (const each of found) generations.add(each.generation)
    for (const each of found.flatMap(hostsOf)) hosts.add(each)
  }
}

/** The backups that `host` could start the sandbox from. One that has never had it considers every host's. */
export function historyOf<T extends Backup>(backups: T[], host: string): T[] {
  const shared = sharedWith(backups, host)
  return shared.length > 0 ? shared : backups
}

/** Whether another sandbox has taken over from the one that writes `generation` on `host`. */
export const isSuperseded = (backups: Backup[], host: string, generation: number): boolean =>
  sharedWith(backups, host).some((each) => each.generation > generation)

/** A backup that contests the claim of `lineage` to `generation`. */
export const rivalOf = <T extends Backup>(backups: T[], lineage?: string, generation = 0): T | undefined =>
  backups.findLast((each) => each.lineage !== lineage && each.generation >= generation)
