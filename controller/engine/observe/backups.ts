// The backup repository is asked only about a sandbox that is to be created, moved or started.
import { type Backup, backupsOf } from '../../../reconcilers/model/backup.ts'
import type { ListedBackup } from '../../../reconcilers/model/handover.ts'
import { ifPresent, observationOf } from '../../../reconcilers/model/observation.ts'
import { isMissing, isOurs, type ObservedState } from '../../../reconcilers/model/observed.ts'
import { repositoryOf } from '../backup-access.ts'
import type { SandboxRef } from '../context.ts'
import type { Dependencies } from '../dependencies.ts'
import type { HostCache } from './host-cache.ts'

/** How long the start of an agent waits to learn whether another host has taken it over. */
const BEFORE_START_MS = 10_000
/** A run waits that long only once. */
const unanswered = new WeakSet<SandboxRef>()

/** The sandbox's backups, oldest first. Undefined where no plan depends on them. */
export async function observeBackups(
  deps: Dependencies,
  subject: SandboxRef,
  from: HostCache,
  view: ObservedState,
): Promise<ObservedState['backups']> {
  const { name, desired, lifecycle, secrets } = subject
  const { handover } = view.record
  if (!lifecycle?.backup || desired?.adopt || view.sandbox.is === 'unknown') return undefined
  const isNeeded = lifecycle.movedTo ? handover?.state === 'claiming' : handover !== undefined || isMissing(view)
  // While its agent was down, as after a power cut, the sandbox may have been recovered on another host.
  const hasData = isOurs(view) || view.record.carry?.atStop === true
  const isDown = lifecycle.running && hasData && !ifPresent(view.inside)?.processes.api && !subject.wasRunning
  if (!isNeeded && (!isDown || unanswered.has(subject))) return undefined

  const listed = await repositoryOf(deps, name, lifecycle.backup, secrets).andThen((repository) =>
    from.backups(repository, isNeeded ? undefined : BEFORE_START_MS),
  )
  if (listed.isErr()) unanswered.add(subject)
  // A rename may have happened on another host, or not yet on any.
  const names = isNeeded ? [name, desired?.renameTo ?? name, lifecycle.renamedFrom ?? name] : [name]
  const own = (all: Backup[]): ListedBackup[] => {
    const found = new Set(names.flatMap((each) => backupsOf(all, each)))
    return all.filter((each) => found.has(each)).map((each) => ({ ...each, file: deps.backups.fileFor(name, each.id) }))
  }
  return observationOf(listed.map((all) => all && own(all)))
}
