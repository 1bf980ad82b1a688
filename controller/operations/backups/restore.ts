import { err, safeTry } from 'neverthrow'
import { shortId } from '../../../reconcilers/model/backup.ts'
import { historyOf } from '../../../reconcilers/model/handover.ts'
import { problem } from '../../../reconcilers/model/problem.ts'
import { describeAge } from '../../../reconcilers/model/retention.ts'
import { NOT_CONFIGURED, repositoryOf } from '../../engine/backup-access.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Caller } from '../caller.ts'
import { openSandbox } from '../registered.ts'
import { type RestoreReport, runRestore } from '../snapshots/restore.ts'
import { backupsIn, findBackup } from './list.ts'

export interface RestoreBackupRequest {
  /** The default is the latest backup. */
  id?: string
  /** Another sandbox, whose backup is used as for a clone. */
  source?: string
}

/** Replaces the agent's home with a backup once the caller confirms. A snapshot of the current home is taken first. */
export const restoreBackup = (
  caller: Caller,
  name: string,
  { id = 'latest', source = name }: RestoreBackupRequest,
): AsyncResult<RestoreReport> =>
  safeTry(async function* () {
    const sandbox = yield* openSandbox(caller, name)
    const { deps } = sandbox.context
    const { backup: settings, desired } = sandbox.target
    if (!settings) return err(NOT_CONFIGURED)
    const repositories = [{ ...(yield* repositoryOf(deps, name, settings)), signal: caller.signal }]
    const all = yield* backupsIn(caller, repositories, source)
    // Other specs may keep an unrelated sandbox of this name in the same repository.
    const backup = yield* findBackup(id === 'latest' ? historyOf(all, settings.host) : all, source, id)
    const what = `backup ${shortId(backup.id)}`
    if (backup.agent !== desired.agent) {
      const message = `${what} is of a ${backup.agent} agent, and ${name} runs ${desired.agent}`
      return err(problem('restore.refused', message, 'Nothing was changed.'))
    }
    const origin = `${describeAge(backup.taken, deps.clock.now())}, from host ${backup.host}`
    const mode = {
      restore: deps.backups.fileFor(name, backup.id),
      restoreBackup: { id: backup.id, clone: source !== name },
    }
    return runRestore(caller, sandbox, `${what} (${origin})`, mode)
  })
