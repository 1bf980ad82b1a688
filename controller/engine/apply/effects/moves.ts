import { basename } from 'node:path'
import { ok, okAsync, safeTry } from 'neverthrow'
import { type Desired, revisionOf } from '../../../../reconcilers/model/desired.ts'
import type { SandboxRecord } from '../../../../reconcilers/model/record.ts'
import { renamedDesired, renamedRecord } from '../../../../reconcilers/model/rename.ts'
import type { Snapshot } from '../../../../reconcilers/model/retention.ts'
import type { KindsOf, Step } from '../../../../reconcilers/model/step.ts'
import type { AsyncResult } from '../../../util/result.ts'
import type { Dependencies } from '../../dependencies.ts'
import type { EffectContext, Effects } from '../effect.ts'
import { recordOnly } from './bookkeeping.ts'

export const moveEffects: Effects<KindsOf<'move' | 'rename'>> = {
  'move.switch': recordOnly,
  'move.forget': recordOnly,
  'rename.switch': switchName,
  'rename.finish': ({ from }, { deps, name, target, view, tell }) =>
    ifUnregistered(deps, from, () =>
      safeTry(async function* () {
        const { folder } = target.desired.snapshots
        yield* clearFolder(deps, from)
        const notes = yield* deps.archives.renameSnapshots({ from, to: name, folder, lineage: view.record.lineage?.id })
        tell(...notes)
        const moved = (yield* deps.archives.list(name, folder)).filter(({ renamed }) => renamed)
        return deps.store.registry.update(name, (record) => record && following(record, from, moved))
      }),
    ),
  'rename.cancel': ({ to }, { deps }) => ifUnregistered(deps, to, () => clearFolder(deps, to)),
}

/**
 * Fills the new name's folder, and then moves the record in one write. Until that write the old folder is whole, and
 * after it the new one is.
 */
function switchName({ to }: Step<'rename.switch'>, { deps, name, files, view }: EffectContext): AsyncResult<unknown> {
  const { store, archives } = deps
  const save = (desired: Desired | undefined): AsyncResult<string | undefined> => {
    const renamed = desired && renamedDesired(desired, to)
    if (!renamed) return okAsync(undefined)
    const revision = revisionOf(renamed)
    return store
      .of(to)
      .saveRevision(revision, renamed)
      .map(() => revision)
  }
  const switched = store.withSandbox(to, () =>
    safeTry(async function* () {
      yield* store.registry.checkRename(name, to)
      yield* clearFolder(deps, to)
      yield* files.copyTo(store.of(to))
      const [target = '', revision] = [yield* save(view.revisions.target), yield* save(view.revisions.applied)]
      if (view.record.carry) yield* archives.linkCarried(name, to)
      return store.registry.rename(name, to, (record) => {
        const applied = record.applied && revision ? { ...record.applied, revision } : undefined
        return renamedRecord({ ...record, target, applied }, name)
      })
    }),
  )
  // The rename has happened by then, so a failure is left to `rename.finish`, which does the same again.
  return switched.andThen(() => clearFolder(deps, name).orElse(() => ok()))
}

/** A name that has been given to another sandbox meanwhile is no longer ours to clear. */
const ifUnregistered = (
  { store }: Dependencies,
  name: string,
  work: () => AsyncResult<unknown>,
): AsyncResult<unknown> =>
  store.withSandbox(name, () => store.registry.read().andThen((records) => (records.has(name) ? ok() : work())))

const clearFolder = ({ archives, store }: Dependencies, name: string): AsyncResult<void> =>
  archives.discardCarried(name).andThen(() => store.of(name).removeOwn())

/** The record with the new paths of the snapshots that it names. */
function following(record: SandboxRecord, from: string, moved: Snapshot[]): SandboxRecord {
  const { lineage, restoring, carry } = record
  const follow = (file: string): string =>
    moved.find((each) => file === each.file.replace(/[^/]+\/[^/]+$/, `${from}/${basename(each.file)}`))?.file ?? file
  const followed = (it: typeof restoring): typeof restoring => it && { ...it, file: follow(it.file) }
  return {
    ...record,
    lineage: lineage && { ...lineage, origin: lineage.origin && follow(lineage.origin) },
    restoring: followed(restoring),
    carry: carry && { ...carry, home: { ...carry.home, restoring: followed(carry.home.restoring) } },
  }
}
