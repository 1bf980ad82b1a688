import { err } from 'neverthrow'
import { backupSteps } from '../../../reconcilers/concerns/backups.ts'
import { NOT_CONFIGURED } from '../../engine/backup-access.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Caller, FullReport } from '../caller.ts'
import { applyReport } from '../documents/applied.ts'
import type { PlanDocument } from '../documents/steps.ts'
import { captureEach, type CreateRequest } from '../snapshots/each.ts'

export interface CreatedBackupsDocument extends PlanDocument {
  /** `taken` is in ISO 8601. */
  backups: { sandbox: string; id: string; taken: string; repository: string }[]
  missed: string[]
}

/** Backs up each sandbox. Those that fail are listed in `missed`, and do not stop the others. */
export const createBackups = (
  caller: Caller,
  request: CreateRequest,
): AsyncResult<FullReport<CreatedBackupsDocument>> =>
  captureEach(caller, request, 'backup.create', (view) =>
    view.record.backup ? backupSteps(view, { occasion: 'manual' }, 'you asked for it') : err(NOT_CONFIGURED),
  ).map(({ outcomes, saved, missed }) => {
    const { json, problems } = applyReport(outcomes)
    const backups = saved
      .flatMap(({ view }) => view?.record.lastBackup ?? [])
      .map(({ sandbox, id, at, repository }) => ({ sandbox, id, taken: new Date(at).toISOString(), repository }))
    return { json: { steps: json.steps, backups, missed }, problems }
  })
