import { ok, safeTry } from 'neverthrow'
import { type Problem } from '../../../reconcilers/model/problem.ts'
import type { AsyncResult } from '../../util/result.ts'
import { find, storedSnapshots } from './list.ts'
import type { Caller, FullReport } from '../caller.ts'

/** Without any field, all snapshots are checked. */
export interface VerifyRequest {
  name?: string
  id?: string
  /** A snapshot file, in place of `name` and `id`. */
  from?: string
}

export interface VerifyDocument {
  snapshots: { file: string; sound: boolean; notes: string[] }[]
}

/** Checks snapshots against their checksums. Each damaged one adds an error. */
export const verifySnapshots = (
  caller: Caller,
  { name, id, from }: VerifyRequest,
): AsyncResult<FullReport<VerifyDocument>> =>
  safeTry(async function* () {
    const listed = from
      ? [{ file: from }]
      : name && id
        ? [yield* find(caller, name, id)]
        : yield* storedSnapshots(caller, name)
    if (name && listed.length === 0) yield* find(caller, name, 'latest')
    const { archives } = caller.newDeps()
    const problems: Problem[] = []
    const snapshots = []
    for (const { file } of listed) {
      const checked = await archives.inspect(file)
      if (checked.isErr()) problems.push(checked.error)
      snapshots.push({ file, sound: checked.isOk(), notes: checked.unwrapOr([]) })
    }
    return ok({ json: { snapshots }, problems })
  })
