// Restores a snapshot, or the copy that a replacement carries.
import { statSync } from 'node:fs'
import { err, ok, safeTry } from 'neverthrow'
import { printable } from '../../agents/archive/names.ts'
import { carriedParts, snapshotParts } from '../../agents/archive/parts.ts'
import type { Desired } from '../../reconcilers/model/desired.ts'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import { tryAsync, type AsyncResult } from '../util/result.ts'
import type { Runtime } from '../runtimes/runtime.ts'
import type { Archives, Restored, RestoreRequest } from './archives.ts'
import { changesOf, type Sides } from './changes.ts'
import { pauseJobs } from './clone.ts'
import { orThrow } from './capture-sources.ts'
import { databaseRules } from './scopes.ts'
import type { SnapshotStore } from './store.ts'
import { type Contents, readArchive } from './tar.ts'

const RESTORE_MS = 6 * 60 * 60_000
const UPLOADS = '/tmp'

/** What the helper says when it gives up before it has touched a live file. */
const EARLY_REFUSALS = ['restore.unpack', 'guest.busy', 'guest.no-flock']

/** Throws unless the file is a sound snapshot of this kind of agent. */
export async function checkFit(file: string, { agent }: Desired): Promise<Contents> {
  const saved = await readArchive(file)
  const { holds, agent: savedAgent } = saved.manifest
  if (holds !== 'home' || savedAgent !== agent) throw new Error(`the archive is not a snapshot of a ${agent} agent`)
  return saved
}

/** Fails unless the sandbox has room for the archive and its unpacked files beside the live ones. */
export const checkRoom: Archives['checkRoom'] = ({ desired, runtime, file }) =>
  tryAsync('restore.failed', 'nothing was changed', async () => {
    const { entries } = await checkFit(file, desired)
    const bytesOf = (top: string): number =>
      entries.reduce((sum, { path, diskBytes }) => sum + (path.startsWith(`${top}/`) ? diskBytes : 0), 0)
    const needs = Object.entries(snapshotParts(desired.manifest.home))
      .map(([top, folder]) => ({ folder, bytes: bytesOf(top) }))
      .concat({ folder: UPLOADS, bytes: statSync(file).size })
    const rooms = await orThrow(runtime.guest(desired.name, 'room', { folders: needs.map(({ folder }) => folder) }))
    for (const [at, { device, freeBytes }] of rooms.entries()) {
      const bytes = needs.reduce((sum, need, other) => sum + (rooms[other]?.device === device ? need.bytes : 0), 0)
      if (bytes <= freeBytes) continue
      const where = `the sandbox's disk at ${needs[at]?.folder}`
      throw new Error(`no room to unpack: ${where} has ${inMiB(freeBytes)} free, and the restore needs ${inMiB(bytes)}`)
    }
  })

const inMiB = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`

/** Restores a snapshot into a running sandbox. A failure is marked `untouched` if no live file was changed. */
export function restore(store: SnapshotStore, request: RestoreRequest): AsyncResult<Restored> {
  const { desired, runtime, file, keepLive, unfinished, now } = request
  const { name, manifest } = desired
  const failed = ({ message }: Problem, isEarly: boolean): Problem =>
    isEarly && !unfinished
      ? { ...problem('restore.failed', `nothing was changed: ${message}`), untouched: true }
      : problem('restore.failed', `the restore is incomplete: ${message}`, 'Run it again, or restore another snapshot.')

  return safeTry(async function* () {
    const { safety, ...sides } = yield* tryAsync('restore.failed', 'a snapshot cannot be read', async () => {
      const last = keepLive ? store.list(name).findLast(({ occasion }) => occasion === 'before-restore') : undefined
      const saved = await checkFit(file, desired)
      // A snapshot from before a rename is the sandbox's own, and is not restored as a clone.
      const isOwn = store.list(name).some((each) => each.renamed && each.file === file)
      return {
        safety: last?.id,
        saved: isOwn ? { ...saved, manifest: { ...saved.manifest, sandbox: name } } : saved,
        before: last && (await readArchive(last.file)),
        // That it cannot be read may be why another is restored.
        halfway: unfinished && unfinished !== file ? await readArchive(unfinished).catch(() => undefined) : undefined,
      }
    }).mapErr((why) => failed(why, true))

    const archive = yield* runtime.upload(name, file).mapErr((why) => failed(why, true))
    const { notes } = yield* runtime
      .guest(
        name,
        'restore',
        {
          archive,
          parts: snapshotParts(manifest.home),
          databases: { ...databaseRules(desired), ...(sides.saved.manifest.whole && { logins: undefined }) },
          resumed: unfinished !== undefined,
          mark: `-${safety?.replace(/\..*/, '') ?? now}`,
          ...changesOf(desired, sides),
        },
        RESTORE_MS,
      )
      .mapErr((why) => failed(why, EARLY_REFUSALS.includes(why.code)))

    const saved = sides.saved.manifest
    const paused = await tryAsync('restore.failed', "could not pause the clone's scheduled jobs", () =>
      saved.sandbox === name ? [] : pauseJobs(runtime, desired, saved, now),
    )
    if (paused.isErr()) return err(failed(paused.error, false))
    const { staleKeys, notes: onSecrets } = describe(desired, sides)
    return ok({ staleKeys, notes: [...onSecrets, ...notes, ...paused.value].map(printable) })
  })
}

function describe({ name, manifest }: Desired, { saved: { manifest: saved }, before }: Sides): Restored {
  const withSecrets = saved.whole ? [] : (before?.manifest.scrubbed ?? [])
  const channelKeys = saved.sandbox === name ? [] : (manifest.state?.channelKeys ?? [])
  const stale = [...saved.ownedKeys, ...channelKeys.map((key) => key.split('.'))]
  return {
    staleKeys: withSecrets.includes(manifest.config?.file ?? '') ? [] : stale,
    notes: [
      ...withSecrets.map((path) => `kept the live ${path}, since it holds secrets that no snapshot has`),
      ...saved.scrubbed
        .filter((path) => !withSecrets.includes(path))
        .map((path) => `${path} comes back without its secrets`),
    ],
  }
}

/** Makes the sandbox's files exactly those of the workspace copy in the file `carried`. Gives notes, or throws. */
export async function restoreWorkspace(
  { name, manifest: { home } }: Desired,
  runtime: Runtime,
  carried: string,
): Promise<string[]> {
  const archive = await orThrow(runtime.upload(name, carried))
  const whole = { exact: true, skip: [], keep: [], unsaved: [], remove: [], mark: '' }
  const { notes } = await orThrow(
    runtime.guest(name, 'restore', { archive, parts: carriedParts(home), databases: { home }, ...whole }, RESTORE_MS),
  )
  return notes.map(printable)
}
