// Holds a host that pulls its specs at one commit, and releases it.
import { err, ok, safeTry } from 'neverthrow'
import { problem, warning } from '../../reconcilers/model/problem.ts'
import { shortCommit } from '../sources/git/commit.ts'
import { Mirror } from '../sources/git/mirror.ts'
import { withLock } from '../state/disk.ts'
import { recordEvent } from '../state/events.ts'
import { readPins, writePins } from '../state/pins.ts'
import { readSyncFile } from '../state/sync.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Caller, FullReport } from './caller.ts'

export interface PinDocument {
  /** The pins that were set, or that were released. */
  pins: { source: string; commit: string }[]
}

/** Pins each pulled source that has fetched the commit. The next reading of its specs uses it, and no later one. */
export const pin = ({ newDeps, env }: Caller, id: string): AsyncResult<FullReport<PinDocument>> =>
  safeTry(async function* () {
    const { store, clock } = newDeps()
    if (!/^[0-9a-f]{4,64}$/i.test(id)) {
      return err(
        problem(
          'usage',
          `"${id}" is not a commit id`,
          'Give 4 or more of its digits, as "sandkeeper events" shows them.',
        ),
      )
    }
    const { sources } = yield* readSyncFile(store.disk)
    const pulled = sources.flatMap(({ source, mirror }) =>
      mirror ? { source, mirror: new Mirror(store.disk, mirror, env) } : [],
    )
    if (pulled.length === 0) {
      const next =
        'A pin holds a host that runs "sandkeeper reconcile --git". Otherwise, check out the commit and reconcile.'
      return err(problem('pin.no-source', `no repository has been pulled into ${store.disk.root}`, next))
    }
    const pins: PinDocument['pins'] = []
    for (const { source, mirror } of pulled) {
      const commits = yield* mirror.commitsStartingWith(id.toLowerCase())
      if (commits.length > 1) {
        return err(
          problem('pin.ambiguous', `${commits.length} commits of ${source} start with ${id}`, 'Give more digits.'),
        )
      }
      for (const commit of commits) {
        yield* mirror.keep(commit)
        pins.push({ source, commit })
      }
    }
    if (pins.length === 0) {
      const where = pulled.map(({ source }) => source).join(' or ')
      const next = 'Check the id. A new commit can be pinned once the watcher has fetched it.'
      return err(problem('pin.unknown', `no commit ${id} has been fetched from ${where}`, next))
    }
    const added = Object.fromEntries(pins.map(({ source, commit }) => [source, commit]))
    yield* withLock(store.disk, 'pins', () =>
      readPins(store.disk).andThen((earlier) => writePins(store.disk, { ...earlier, ...added })),
    )
    for (const { source, commit } of pins) {
      const message = `an operator pinned ${source} at ${shortCommit(commit)}`
      await recordEvent(store.disk, clock.now(), { sandbox: '', kind: 'pin', message, commit })
    }
    return ok({ json: { pins }, problems: [] })
  })

/** Releases every pin, also from a file that is damaged. With none, it warns. */
export const unpin = ({ newDeps }: Caller): AsyncResult<FullReport<PinDocument>> =>
  safeTry(async function* () {
    const { store, clock } = newDeps()
    const stored = await readPins(store.disk)
    if (stored.isErr() && stored.error.code !== 'state.damaged') return err(stored.error)
    const pins = Object.entries(stored.unwrapOr({})).map(([source, commit]) => ({ source, commit }))
    if (stored.isOk() && pins.length === 0)
      return ok({ json: { pins }, problems: [warning('pin.none', 'no commit is pinned')] })
    yield* withLock(store.disk, 'pins', () => writePins(store.disk, {}))
    for (const { source, commit } of pins) {
      const message = `an operator released ${source} from ${shortCommit(commit)}`
      await recordEvent(store.disk, clock.now(), { sandbox: '', kind: 'unpin', message, commit })
    }
    return ok({ json: { pins }, problems: [] })
  })
