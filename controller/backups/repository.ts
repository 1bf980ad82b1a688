// Whether a repository exists, what it lists, and what this state folder remembers of it.
import { existsSync, readdirSync } from 'node:fs'
import { dirname, isAbsolute, join } from 'node:path'
import { err, errAsync, ok, okAsync } from 'neverthrow'
import type { Backup } from '../../reconcilers/model/backup.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import { digestOf } from '../../reconcilers/model/values.ts'
import { type Disk, unlessMissing, withLock } from '../state/disk.ts'
import { type AsyncResult, tryAsync } from '../util/result.ts'
import { damagedRepository, getUnreadableSnapshot, NO_REPOSITORY } from './failures.ts'
import { ask, type Restic } from './restic.ts'
import { parseBackups } from './tags.ts'
import { skipUnreadable } from './unreadable.ts'

/** In the state folder. It exists once the repository has been opened from here, and holds restic's cache. */
export const folderOf = ({ repository }: Restic): string => `repositories/${digestOf(repository.location)}`

const isKnown = (disk: Disk, restic: Restic): boolean => existsSync(join(disk.root, folderOf(restic)))

/** A call that only reads must not create the cache. */
export const cacheFor = (disk: Disk, restic: Restic): string =>
  isKnown(disk, restic) ? `--cache-dir=${join(disk.root, folderOf(restic), 'cache')}` : '--no-cache'

/** Before 0.20, restic passes over a snapshot that it cannot read, and still succeeds. */
const SKIPPED = /^Ignoring |could not load snapshots/

/** It is held while a repository is created. */
const LOCK = 'repository'

/** Undefined where there is provably no repository. With `whole`, a snapshot that cannot be read is a failure. */
export const listBackups = (disk: Disk, restic: Restic, whole: boolean): AsyncResult<Backup[] | undefined> =>
  listNow(disk, restic, whole).orElse((why) =>
    // Another sandbox's backup may be half-way through creating it.
    why.code === 'backup.missing' && existsSync(join(disk.root, 'locks', `${LOCK}.lock`))
      ? withLock(disk, LOCK, () => listNow(disk, restic, whole))
      : err(why),
  )

function listNow(disk: Disk, restic: Restic, whole: boolean): AsyncResult<Backup[] | undefined> {
  const { location } = restic.repository
  const flags = ['--no-lock', cacheFor(disk, restic)]
  const attempt = (ids: string[] = []): AsyncResult<Backup[]> =>
    ask(restic, ['snapshots', '--json', ...flags, ...ids]).andThen(({ output, complaints }) => {
      const skipped = whole && complaints.find((line) => SKIPPED.test(line))
      return (skipped ? err(skipped) : parseBackups(output)).mapErr((why) => damagedRepository(location, why))
    })
  const listReadable = (): AsyncResult<Backup[]> =>
    ask(restic, ['list', 'snapshots', ...flags])
      .andThen(({ output }) => skipUnreadable(output.match(/^[0-9a-f]{64}$/gm) ?? [], attempt))
      .map((backups) => backups ?? [])
  return (
    attempt()
      .orElse((why) => (!whole && getUnreadableSnapshot(why) ? listReadable() : err(why)))
      // Another host may have forgotten a snapshot while it was read.
      .orElse((why) => (why.code === 'backup.corrupt' ? attempt() : err(why)))
      .orElse((why) => (why.code === NO_REPOSITORY ? confirmAbsent(disk, restic) : err(why)))
  )
}

/** restic says the same of a disk that is not mounted, and of a repository that has lost its configuration. */
function confirmAbsent(disk: Disk, restic: Restic): AsyncResult<undefined> {
  const { location } = restic.repository
  const next = 'Mount its disk, or correct backup.repository. To begin a new repository there, run "restic init".'
  const doubt = (why: string): AsyncResult<never> =>
    errAsync(problem('backup.missing', `there is no repository at ${location}, ${why}`, next))
  if (isKnown(disk, restic)) return doubt('although this host has used one there')
  if (!isAbsolute(location)) return okAsync(undefined)
  if (!existsSync(dirname(location))) return doubt(`and no folder ${dirname(location)} to create one in`)
  return tryAsync('backup.denied', `could not read ${location}`, () =>
    unlessMissing(() => readdirSync(location)),
  ).andThen((names = []) =>
    names.some((name) => name !== 'lost+found') ? doubt('and the folder is not empty') : ok(undefined),
  )
}

/** Lists the backups, and first creates the repository where there is provably none. */
export function openRepository(disk: Disk, restic: Restic): AsyncResult<Backup[]> {
  // Two runs of "restic init" at once can leave a repository that neither can open.
  const create = (): AsyncResult<Backup[]> =>
    withLock(disk, LOCK, () =>
      listNow(disk, restic, false).andThen((found) =>
        found ? ok(found) : ask(restic, ['init', '--json', '--no-cache']).map(() => []),
      ),
    )
  return listBackups(disk, restic, false)
    .andThen((found) => (found ? ok(found) : create()))
    .andThrough(() =>
      isKnown(disk, restic) ? ok() : disk.write(`${folderOf(restic)}/location`, `${restic.repository.location}\n`),
    )
}
