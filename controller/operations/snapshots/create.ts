import { ok, ResultAsync, safeTry } from 'neverthrow'
import { printable } from '../../../agents/archive/names.ts'
import { snapshotSteps } from '../../../reconcilers/concerns/snapshots.ts'
import { warning } from '../../../reconcilers/model/problem.ts'
import { captureEach, type CreateRequest } from './each.ts'
import { asJson, find, type SnapshotsDocument } from './list.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Caller, FullReport } from '../caller.ts'
import { applyReport } from '../documents/applied.ts'
import type { PlanDocument } from '../documents/steps.ts'

export type { CreateRequest }

export interface CreateDocument extends PlanDocument, SnapshotsDocument {
  missed: string[]
}

/** Takes a snapshot of each sandbox. Those that fail are listed in `missed`, and do not stop the others. */
export const createSnapshots = (caller: Caller, request: CreateRequest): AsyncResult<FullReport<CreateDocument>> =>
  safeTry(async function* () {
    const { outcomes, saved, missed } = yield* captureEach(caller, request, 'snapshot.create', (view) =>
      snapshotSteps(view, 'manual', 'you asked for it'),
    )
    const snapshots = yield* ResultAsync.combine(saved.map(({ name }) => find(caller, name, 'latest')))
    const { json, problems } = applyReport(outcomes)
    const unsound = snapshots.flatMap(({ sandbox, unsound = [] }) =>
      unsound.map((path) => ({
        ...warning('snapshot.unsound', printable(`the snapshot has no checked copy of the database ${path}`)),
        sandbox,
      })),
    )
    return ok({
      json: { steps: json.steps, snapshots: snapshots.map(asJson), missed },
      problems: [...problems, ...unsound],
    })
  })
