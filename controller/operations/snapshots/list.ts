import { err, ok } from 'neverthrow'
import { problem } from '../../../reconcilers/model/problem.ts'
import { pick, type Snapshot } from '../../../reconcilers/model/retention.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Caller, FullReport } from '../caller.ts'

export type SnapshotDocument = Omit<Snapshot, 'taken'> & { taken: string }

export interface SnapshotsDocument {
  snapshots: SnapshotDocument[]
}

/** Lists the snapshots of one sandbox or of all, including sandboxes that are gone. */
export const listSnapshots = (caller: Caller, name?: string): AsyncResult<FullReport<SnapshotsDocument>> =>
  storedSnapshots(caller, name).map((all) => ({ json: { snapshots: all.map(asJson) }, problems: [] }))

/** A snapshot with its time in ISO 8601. */
export const asJson = ({ taken, ...rest }: Snapshot): SnapshotDocument => ({
  ...rest,
  taken: new Date(taken).toISOString(),
})

/** The snapshots of one sandbox or of all, as the store has them. */
export function storedSnapshots({ newDeps }: Caller, name?: string): AsyncResult<Snapshot[]> {
  const { archives } = newDeps()
  return name ? archives.list(name) : archives.listAll()
}

/** Finds a snapshot by its id, or `latest`. Fails with `snapshot.unknown`. */
export function find(caller: Caller, name: string, id: string): AsyncResult<Snapshot> {
  return storedSnapshots(caller, name).andThen((all) => {
    const found = pick(all, id)
    const message = `${name} has no snapshot${id === 'latest' ? '' : ` "${id}"`}`
    return found ? ok(found) : err(problem('snapshot.unknown', message, `See: sandkeeper snapshot list ${name}`))
  })
}
