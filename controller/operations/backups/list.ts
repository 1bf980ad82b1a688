import { err, ok, type Result, ResultAsync } from 'neverthrow'
import { type Backup, backupsOf, pickBackup } from '../../../reconcilers/model/backup.ts'
import { problem, type Problem, warning } from '../../../reconcilers/model/problem.ts'
import { compare } from '../../../reconcilers/model/values.ts'
import type { Repository } from '../../backups/backups.ts'
import type { SourceRequest } from '../../sources/spec-source.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Caller, FullReport } from '../caller.ts'
import { repositoriesFor } from './repositories.ts'

/** `taken` is in ISO 8601. */
export type BackupDocument = Omit<Backup, 'taken'> & { taken: string; repository: string }

export interface BackupsDocument {
  backups: BackupDocument[]
}

const NONE = 'backup.no-repository'

export type Listed = Backup & { repository: Repository }

/** Lists the backups of one sandbox or of all, including sandboxes that are gone and those of other hosts. */
export const listBackups = (
  caller: Caller,
  name: string | undefined,
  source: SourceRequest,
): AsyncResult<FullReport<BackupsDocument>> =>
  repositoriesFor(caller, name, source)
    .andThen((repositories) => backupsIn(caller, repositories, name))
    .map((all) => ({ json: { backups: all.map(asJson) }, problems: [] }))
    .orElse((why) =>
      why.code === NONE
        ? ok({ json: { backups: [] }, problems: [warning(why.code, why.message, why.next)] })
        : err(why),
    )

const asJson = ({ taken, repository, ...rest }: Listed): BackupDocument => ({
  ...rest,
  taken: new Date(taken).toISOString(),
  repository: repository.location,
})

/**
 * Oldest first, and without `name` by sandbox. A sandbox that was renamed also has those of its old name. Fails if none of
 * the repositories exists.
 */
export function backupsIn(caller: Caller, repositories: Repository[], name?: string): AsyncResult<Listed[]> {
  const { backups, store } = caller.newDeps()
  const lists = repositories.map((repository) =>
    backups.list(repository).map((all) => all?.map((each) => ({ ...each, repository }))),
  )
  return ResultAsync.combine([ResultAsync.combine(lists), store.registry.read()]).andThen(([found, records]) => {
    if (!found.some(Boolean)) {
      const message = `there is no repository at ${repositories.map(({ location }) => location).join(' or ')}`
      return err(problem(NONE, message, 'Check backup.repository. The first backup creates a repository.'))
    }
    const all = found.flatMap((each) => each ?? [])
    return ok(
      name
        ? backupsOf(all, name, records.get(name)?.lastBackup?.id)
        : all.sort((a, b) => compare(a.sandbox, b.sandbox)),
    )
  })
}

/** Finds one of a sandbox's backups by its id, or `latest`. Fails with `backup.unknown`. */
export function findBackup(all: Listed[], name: string, id: string): Result<Listed, Problem> {
  const found = pickBackup(all, id)
  const message = `${name} has no backup${id === 'latest' ? '' : ` "${id}"`}`
  return found ? ok(found) : err(problem('backup.unknown', message, `See: sandkeeper backup list ${name}`))
}
