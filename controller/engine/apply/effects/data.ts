import { err, ok, safeTry } from 'neverthrow'
import { problem } from '../../../../reconcilers/model/problem.ts'
import { ifPresent } from '../../../../reconcilers/model/observation.ts'
import type { KindsOf } from '../../../../reconcilers/model/step.ts'
import { awaitsWorkspace, isReachable } from '../../../../reconcilers/model/observed.ts'
import type { CaptureSource } from '../../../snapshots/archives.ts'
import type { AsyncResult } from '../../../util/result.ts'
import { knownSecrets } from '../../known-secrets.ts'
import type { Effects, EffectContext } from '../effect.ts'

export const dataEffects: Effects<KindsOf<'workspace' | 'snapshot'>> = {
  'workspace.save': (_, io) =>
    captureSourceOf(io)
      .andThen((from) => io.deps.archives.saveWorkspace(io.target.desired, from))
      .map((notes) => io.tell(...notes)),
  'workspace.restore': (_, { deps, target, runtime, tell }) =>
    deps.archives.restoreWorkspace(target.desired, runtime).map((notes) => tell(...notes)),
  'workspace.discard': (_, { deps, name }) => deps.archives.discardCarried(name),

  'snapshot.create': ({ occasion, ofCopy }, io) =>
    safeTry(async function* () {
      const { deps, target, view, runtime, name } = io
      const secrets = [...(yield* knownSecrets(deps, runtime, name)), ...io.secrets.values()]
      const request = {
        desired: target.desired,
        occasion,
        now: view.now,
        secrets,
        ownedKeys: view.record.owned.keys,
        lineage: view.record.lineage,
      }
      const { file, notes, damaged, worse } = yield* deps.archives.snapshot({
        ...request,
        from: ofCopy ? 'carried' : yield* captureSourceOf(io),
      })
      io.tell(`saved ${file}`, ...notes)
      // The last copy before a restore or a delete takes what there is, sound or not.
      if (!damaged || occasion === 'before-restore' || occasion === 'final') return ok()
      const message = `the database ${worse.join(', ')} is damaged or cannot be read; the snapshot is kept, marked as damaged, and "latest" stays the last sound one`
      const next = `Go back with "sandkeeper snapshot restore ${name}", or repair, delete or exclude the file.`
      return err(problem('snapshot.failed', message, next))
    }),

  'snapshot.check': ({ file }, { deps, target, runtime }) =>
    deps.archives.checkRoom({ desired: target.desired, runtime, file }),

  'snapshot.restore': ({ file, keepLive }, { deps, target, runtime, name, view, tell }) =>
    deps.archives
      .restore({
        desired: target.desired,
        runtime,
        file,
        keepLive,
        unfinished: view.record.restoring?.file,
        now: view.now,
      })
      .andThen(({ staleKeys, notes }) => {
        tell(...notes)
        // Owning them makes the next write of the configuration take them out.
        return deps.store.registry.update(
          name,
          (record) => record && { ...record, owned: { ...record.owned, keys: [...record.owned.keys, ...staleKeys] } },
        )
      }),
}

export function captureSourceOf({ view, runtime }: EffectContext): AsyncResult<CaptureSource> {
  return runtime.engine().andThen((engine) => {
    const container = ifPresent(view.container)?.id
    if (awaitsWorkspace(view)) return ok<CaptureSource>('carried')
    if (isReachable(view)) return ok<CaptureSource>({ runtime })
    return engine && container
      ? ok<CaptureSource>({ engine, container })
      : err(
          problem(
            'rescue.unavailable',
            "the sandbox's files cannot be read, either through exec or through the container engine",
          ),
        )
  })
}
