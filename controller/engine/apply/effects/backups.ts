import { err, ok, safeTry } from 'neverthrow'
import { expiredBackups } from '../../../../reconcilers/model/backup-retention.ts'
import {
  type Backup,
  type BackupSettings,
  backupsOf,
  type LastBackup,
  shortId,
} from '../../../../reconcilers/model/backup.ts'
import { isSuperseded } from '../../../../reconcilers/model/handover.ts'
import { ifPresent } from '../../../../reconcilers/model/observation.ts'
import { problem } from '../../../../reconcilers/model/problem.ts'
import type { KindsOf, Step } from '../../../../reconcilers/model/step.ts'
import { unique } from '../../../../reconcilers/model/values.ts'
import type { BackupRequest, Repository } from '../../../backups/backups.ts'
import type { AsyncResult } from '../../../util/result.ts'
import { NOT_CONFIGURED, repositoryOf, storeAccess } from '../../backup-access.ts'
import type { Dependencies } from '../../dependencies.ts'
import type { EffectContext, Effects } from '../effect.ts'
import { givingWay } from '../give-way.ts'
import { captureSourceOf } from './data.ts'

export const backupEffects: Effects<KindsOf<'backup'>> = {
  'backup.configure': (_, { deps, name, target, secrets }) => storeAccess(deps, name, target.backup, secrets),
  'backup.create': createBackup,
  'backup.fetch': ({ id, file, clone, takeKey }, io) =>
    safeTry(async function* () {
      const { deps, name, files, target } = io
      const { repository } = yield* accessOf(io)
      const { serverKey, owned } = yield* deps.backups.fetch(repository, { id, file, name, clone })
      const handover = { state: 'held' as const, backup: id, files: owned.files }
      if (takeKey) yield* deps.store.registry.update(name, (record) => record && { ...record, handover })
      return takeKey && serverKey && !target.desired.serverKey ? files.saveGeneratedKey(serverKey) : ok()
    }),
}

/** However `work` ends, a fetched backup, which is not encrypted, stays only while a restore from it is incomplete. */
export function withoutFetched<T>(deps: Dependencies, name: string, work: AsyncResult<T>): AsyncResult<T> {
  const discard = (): AsyncResult<void> =>
    deps.store.registry
      .read()
      .andThen((records) => deps.backups.discardFetched(name, records.get(name)?.restoring?.file))
  return work.orElse((why) => discard().andThen(() => err(why))).andThrough(discard)
}

function accessOf(io: EffectContext): AsyncResult<{ settings: BackupSettings; repository: Repository }> {
  return safeTry(async function* () {
    const settings = io.target.backup
    if (!settings) return err(NOT_CONFIGURED)
    return ok({ settings, repository: yield* repositoryOf(io.deps, io.name, settings, io.secrets) })
  })
}

function createBackup(step: Step<'backup.create'>, io: EffectContext): AsyncResult<void> {
  const { deps, name, view } = io
  const { occasion, movedTo } = step
  const before = view.record.lastBackup
  const note = (lastBackup: LastBackup): AsyncResult<unknown> =>
    deps.store.registry.update(name, (record) => record && { ...record, lastBackup })
  /** Only a scheduled backup is cancelled for a repair. */
  const patiently = <T>(idle: boolean, work: (io: EffectContext) => AsyncResult<T>): AsyncResult<T> =>
    occasion === 'scheduled' ? givingWay(io, work, { what: 'backup', idle }) : work({ ...io, signal: undefined })

  return safeTry(async function* () {
    const { settings, repository } = yield* accessOf(io)
    const earlier = yield* patiently(true, ({ signal }) => deps.backups.open({ ...repository, signal }))
    const { backup, notes, sound, worse, gone } = yield* patiently(false, (watched) =>
      requestOf(step, watched, settings, earlier).andThen((request) =>
        deps.backups.create({ ...repository, signal: watched.signal }, request),
      ),
    )
    io.tell(`saved backup ${shortId(backup.id)} in ${settings.repository}`, ...notes)
    io.tell(...gone.map((each) => `the database ${each} is no longer there; the last backup with it is kept`))

    // Another host waits for the backups of a move, so those take what there is, sound or not.
    const counts = !backup.damaged || occasion === 'move' || occasion === 'claim'
    const last: LastBackup = {
      ...{ id: backup.id, at: backup.taken, repository: settings.repository, sandbox: name, occasion, movedTo },
      ...{ lineage: view.record.lineage?.id, formerly: backup.formerly, sound },
      spared: gone.length > 0 ? before?.id : before?.spared,
      atRest: !io.target.running && !ifPresent(view.inside)?.processes.api,
    }
    if (counts) yield* note(last)
    // The next plan stops the agent of a sandbox that has been recovered elsewhere.
    if (
      !view.record.handover &&
      !view.record.adopted &&
      isSuperseded(backupsOf(earlier, name), backup.host, backup.generation)
    )
      yield* deps.store.registry.update(name, (record) => record && { ...record, handover: { state: 'held' } })

    const expired = (settings.keep ? expiredBackups(earlier, backup, settings.keep) : []).flatMap(({ id }) =>
      id === last.spared ? [] : id,
    )
    if (expired.length > 0) {
      const done = await patiently(true, ({ signal }) =>
        deps.backups.forget({ ...repository, signal }, expired, view.now),
      )
      io.tell(
        done.isOk() ? `removed ${expired.length} that had expired` : `kept what has expired: ${done.error.message}`,
      )
      const since = before?.unpruned?.since ?? view.now
      if (done.isErr() && counts) yield* note({ ...last, unpruned: { since, why: done.error.message } })
    }
    if (counts) return ok()
    const message = `the database ${worse.join(', ')} is damaged or cannot be read; the backup is kept, marked as damaged, and "latest" stays the last sound one`
    const next = `Go back with "sandkeeper backup restore ${name}", or repair or delete the file.`
    return err(problem('backup.damaged', message, next))
  })
}

function requestOf(
  { occasion, movedTo }: Step<'backup.create'>,
  io: EffectContext,
  { host }: BackupSettings,
  earlier: Backup[],
): AsyncResult<BackupRequest> {
  const { name, files, identity, view } = io
  const { desired } = io.target
  const { ports, owned, lineage, lastBackup } = view.record
  const before = lastBackup?.lineage === lineage?.id ? lastBackup : undefined
  const formerly = unique(before ? [...before.formerly, before.sandbox] : []).filter((each) => each !== name)
  const named = earlier.filter(({ sandbox }) => [name, ...formerly].includes(sandbox))
  const next = (key: 'sequence' | 'generation'): number =>
    named.reduce((most, each) => Math.max(most, each[key]), 0) + 1
  // A sandbox of the first release has no lineage of its own.
  const id = lineage?.id ?? identity.installation
  const generation =
    lineage?.generation ?? named.findLast((each) => each.lineage === id)?.generation ?? next('generation')
  return safeTry(async function* () {
    const serverKey = desired.adopt && !desired.serverKey ? undefined : yield* files.serverKey(desired)
    return ok({
      about: {
        ...{ sandbox: name, host, taken: view.now, occasion, movedTo, agent: desired.agent, ports, formerly },
        ...{ lineage: id, generation, previousHost: lineage?.previousHost, sequence: next('sequence') },
      },
      facts: { serverKey, ports, owned: { keys: owned.keys, files: owned.files }, spec: desired },
      from: yield* captureSourceOf(io),
      sound: before?.sound ?? [],
    })
  })
}
