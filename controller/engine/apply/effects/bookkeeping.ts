import { randomBytes } from 'node:crypto'
import { err, ok, okAsync, safeTry } from 'neverthrow'
import { launchSecrets } from '../../../../reconcilers/model/desired.ts'
import { problem } from '../../../../reconcilers/model/problem.ts'
import { heldPorts, isRegistered } from '../../../../reconcilers/model/record.ts'
import type { KindsOf } from '../../../../reconcilers/model/step.ts'
import type { AsyncResult } from '../../../util/result.ts'
import type { Effects, EffectContext } from '../effect.ts'

/** For a step whose whole effect is its change to the registry. */
export const recordOnly = (): AsyncResult<void> => okAsync()

/** Stores the revision's files before the registry refers to them. */
function storeRevision(_: unknown, { deps, target, files, secrets, view }: EffectContext): AsyncResult<void> {
  return safeTry(async function* () {
    if (!isRegistered(view.record) && !view.carried) yield* files.removeAll()
    // An unusable snapshotDir is reported by the first snapshot, and blocks nothing else.
    const { folder } = target.desired.snapshots
    if (folder) await deps.archives.useFolder(folder)
    yield* files.saveRevision(target.revision, target.desired)
    for (const { digest } of launchSecrets(target.desired)) {
      const value = secrets.get(digest)
      if (value !== undefined && !view.secrets.stored.includes(digest)) yield* files.saveSecret(digest, value)
    }
    return ok()
  })
}

export const bookkeepingEffects: Effects<KindsOf<'spec' | 'key' | 'ports' | 'record' | 'heal'>> = {
  'spec.accept': storeRevision,
  'spec.commit': storeRevision,
  'key.generate': (_, { files }) => files.saveGeneratedKey(randomBytes(32).toString('hex')),
  'ports.reserve': ({ ports }, { deps, view, target }) =>
    safeTry(async function* () {
      if (target.desired.adopt) return ok()
      const taken = [...(yield* deps.store.registry.read()).values()].flatMap(heldPorts)
      // A port in the registry is not tried: its sandbox may be binding it right now, and the registry refuses it anyway.
      for (const port of Object.values(ports).filter((each) => !taken.includes(each))) {
        if (view.forwards.is === 'present' && view.forwards.value.ours.some((each) => each.port === port)) continue
        if (!(await deps.host.canBind(port)))
          return err({ ...problem('ports.collision', `port ${port} cannot be bound`), port })
      }
      return ok()
    }),
  // The workspace copy is deleted before the record. Otherwise it would look like a copy left by a lost registry.
  'record.remove': (_, { deps, name, files, view, tell }) =>
    safeTry(async function* () {
      if (!view.record.adopted) await deps.archives.endLineage(name).mapErr(({ message }) => tell(message))
      if (view.carried) {
        yield* deps.store.registry.update(name, (record) => record && { ...record, carry: undefined, spareCopy: true })
        yield* deps.archives.discardCarried(name)
      }
      return deps.store.registry.update(name, () => undefined).andThen(() => files.removeAll())
    }),
  'spec.fail': recordOnly,
  'heal.stall': recordOnly,
  'heal.clear': recordOnly,
}
