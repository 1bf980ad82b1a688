import { repositoryOf } from '../../engine/backup-access.ts'
import type { Dependencies } from '../../engine/dependencies.ts'
import type { ResolvedSpecs } from '../../engine/resolve.ts'
import { type Diagnosis, faulty, fine } from './diagnosis.ts'

/** Checks restic and the repository, where the Host has `backup`. It creates nothing. */
export async function checkBackups(deps: Dependencies, resolved: ResolvedSpecs | undefined): Promise<Diagnosis[]> {
  if (!resolved?.backup) return []
  const { backup, secrets } = resolved
  const version = await deps.backups.version()
  if (version.isErr()) return [faulty('restic', version.error)]
  const listed = await repositoryOf(deps, undefined, backup, secrets).andThen((each) => deps.backups.list(each))
  const repository = listed.match(
    (all) => fine('backup', `${backup.repository} ${all ? `opens; backups in it: ${all.length}` : 'will be created'}`),
    (why) =>
      faulty('backup', why.code === 'secret.needed' ? { ...why, severity: 'warning' } : why, 'Try: restic snapshots'),
  )
  return [fine('restic', version.value), repository]
}
