import { err, ok, ResultAsync, safeTry } from 'neverthrow'
import { problem } from '../../../reconcilers/model/problem.ts'
import type { AsyncResult } from '../../util/result.ts'
import { openRegistry } from '../registered.ts'
import { asJson, find, type SnapshotsDocument } from './list.ts'
import type { Caller, FullReport } from '../caller.ts'

/** Deletes the snapshots. It deletes none if an id is unknown, or if an unfinished restore needs one of them. */
export const deleteSnapshots = (
  caller: Caller,
  name: string,
  ids: string[],
): AsyncResult<FullReport<SnapshotsDocument>> =>
  safeTry(async function* () {
    const { context, records } = yield* openRegistry(caller)
    const doomed = yield* ResultAsync.combine(ids.map((id) => find(caller, name, id)))
    const user = [...records].find(([, { restoring }]) => doomed.some(({ file }) => file === restoring?.file))?.[0]
    if (user)
      return err(
        problem('snapshot.in-use', `the restore of ${user} still needs it`, 'Finish that with "sandkeeper reconcile".'),
      )
    yield* context.deps.store.withSandbox(name, () => context.deps.archives.remove(doomed.map(({ file }) => file)))
    return ok({ json: { snapshots: doomed.map(asJson) }, problems: [] })
  })
