import { ok, safeTry } from 'neverthrow'
import type { Problem } from '../../../reconcilers/model/problem.ts'
import type { SourceRequest } from '../../sources/spec-source.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Caller, FullReport } from '../caller.ts'
import { backupsIn, findBackup } from './list.ts'
import { repositoriesFor } from './repositories.ts'

/** Without `name`, all backups are checked. */
export interface VerifyBackupsRequest extends SourceRequest {
  name?: string
  id?: string
}

export interface VerifiedBackupsDocument {
  backups: { sandbox: string; id: string; sound: boolean; notes: string[] }[]
}

/** Reads backups whole. Each damaged one adds an error. Any other failure ends the check, and judges no backup. */
export const verifyBackups = (
  caller: Caller,
  { name, id, ...source }: VerifyBackupsRequest,
): AsyncResult<FullReport<VerifiedBackupsDocument>> =>
  safeTry(async function* () {
    const all = yield* backupsIn(caller, yield* repositoriesFor(caller, name, source), name)
    const chosen = name && (id || all.length === 0) ? [yield* findBackup(all, name, id ?? 'latest')] : all
    const { verify } = caller.newDeps().backups
    const problems: Problem[] = []
    const backups = []
    for (const { sandbox, id, repository } of chosen) {
      const checked = await verify(repository, id)
      if (checked.isErr()) problems.push({ ...checked.error, sandbox })
      if (checked.isErr() && checked.error.code !== 'backup.corrupt') break
      backups.push({ sandbox, id, sound: checked.isOk(), notes: checked.unwrapOr([]) })
    }
    return ok({ json: { backups }, problems })
  })
