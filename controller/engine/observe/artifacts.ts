// What lies outside a sandbox and goes into it: images and snapshots.
import { err, ok, okAsync, ResultAsync, safeTry } from 'neverthrow'
import { hasTcp } from '../../../reconcilers/concerns/replace.ts'
import type { Desired } from '../../../reconcilers/model/desired.ts'
import type { Problem } from '../../../reconcilers/model/problem.ts'
import { isBuilt } from '../../../reconcilers/model/pushed-images.ts'
import { isGood, ownSnapshots, pick, type Snapshot } from '../../../reconcilers/model/retention.ts'
import { absent, observationOf } from '../../../reconcilers/model/observation.ts'
import { same, unique } from '../../../reconcilers/model/values.ts'
import { isBroken, type ObservedState } from '../../../reconcilers/model/observed.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { ImageBuilder, Runtime } from '../../runtimes/runtime.ts'
import type { Dependencies } from '../dependencies.ts'
import { builderOf } from '../provide-image.ts'

function mayNeedCreating(view: ObservedState, { shape, renameTo, policy }: Desired): boolean {
  if (renameTo || (hasTcp(policy) && !hasTcp(view.revisions.applied?.policy ?? {}))) return true
  const { sandbox: made, carry } = view.record
  return view.sandbox.is === 'absent' || isBroken(view) || !made?.id || carry !== undefined || !same(made.shape, shape)
}

/** Image ids by tag, for the spec and for the revisions that a rollback would create the sandbox from. */
export async function observeImages(
  runtime: Runtime,
  view: ObservedState,
  wanted: Desired,
  revisions: Desired[],
  imageRegistry: string | undefined,
): Promise<ObservedState['images']> {
  if (!mayNeedCreating(view, wanted)) return absent
  const isPushed = imageRegistry !== undefined && [wanted, ...revisions].some(({ image }) => isBuilt(image))
  const holder: AsyncResult<ImageBuilder | undefined> = isPushed ? builderOf(runtime) : runtime.engine()
  const engine = await holder
  if (engine.isErr() || !engine.value) return observationOf(engine.map(() => ({})))
  const { value: builder } = engine
  const lookUp = (tag: string): AsyncResult<[string, string][]> =>
    builder.imageId(tag).map((id): [string, string][] => (id ? [[tag, id]] : []))
  const pairs = await ResultAsync.combine(unique(revisions.map(({ image }) => image.tag)).map(lookUp))
  return observationOf(pairs.map((found) => Object.fromEntries(found.flat())))
}

/** The snapshot that a new sandbox would start from, and the time of the latest one for the schedule. */
export async function observeSnapshots(
  deps: Dependencies,
  view: ObservedState,
  wanted: Desired,
  recover = false,
): Promise<Pick<ObservedState, 'clone' | 'earlier' | 'lastLineage' | 'latestSnapshot'>> {
  const { record } = view
  const { everyMs, folder } = wanted.snapshots
  const startsAfresh = !wanted.adopt && !record.carry && (view.sandbox.is === 'absent' || !record.sandbox?.id)
  if (!startsAfresh && !everyMs) return { clone: absent, earlier: [], latestSnapshot: absent }
  const listed = await deps.archives.list(wanted.name, folder)
  // A new sandbox gets a first snapshot of its own, unless it comes back from one.
  const own = listed.map((all) => (record.sandbox ? ownSnapshots(all, record) : []))
  return {
    clone: startsAfresh
      ? observationOf(await listed.asyncAndThen((all) => startingPoint(deps, view, wanted, all, recover)))
      : absent,
    lastLineage: listed.map((all) => all.at(-1)?.lineage).unwrapOr(undefined),
    earlier: startsAfresh ? listed.unwrapOr([]) : [],
    latestSnapshot: everyMs ? observationOf(own.map((all) => all.at(-1)?.taken)) : absent,
  }
}

function startingPoint(
  { archives, store }: Dependencies,
  { record }: ObservedState,
  wanted: Desired,
  all: Snapshot[],
  recover: boolean,
): AsyncResult<Extract<ObservedState['clone'], { is: 'present' }>['value'] | undefined> {
  const { cloneFrom, agent, snapshots } = wanted
  if (all.length === 0 && !cloneFrom) return okAsync(undefined)
  return safeTry(async function* () {
    const own = record.sandbox?.shape.agent === agent ? ownSnapshots(all, record) : []
    const recovers = recover && own.length === 0
    // As with `latest`, a provisional snapshot is the last choice.
    const earlier = all.filter(isGood).sort((a, b) => Number(!a.provisional) - Number(!b.provisional))
    const candidates = (recovers ? earlier : own).toReversed()
    let fault: Problem | undefined
    for (const snapshot of candidates) {
      const verified = await archives.verify(snapshot.file, wanted)
      if (verified.isOk()) return ok({ ...snapshot, returns: true, recovers })
      // Only a file that is damaged is passed over. One that cannot be read just now may still be the newest good one.
      if (verified.error.code !== 'snapshot.corrupt') return err(verified.error)
      fault ??= verified.error
    }
    const next = `To start empty, ${recovers ? 'leave out --recover' : `run "sandkeeper destroy ${wanted.name}" first`}.`
    if (fault) return err({ ...fault, next })
    if (!cloneFrom) return ok(undefined)
    const found = pick(yield* archives.list(cloneFrom.sandbox, snapshots.folder), cloneFrom.snapshot)
    const source = (yield* store.registry.read()).get(cloneFrom.sandbox)
    return ok(found && { ...found, sourceRuns: source?.running === true && cloneFrom.sandbox !== wanted.name })
  })
}
