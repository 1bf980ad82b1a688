import { join } from 'node:path'
import { err, ok, ResultAsync } from 'neverthrow'
import { isOnPath } from '../../agents/system/programs.ts'
import { shortId } from '../../reconcilers/model/backup.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import type { Disk } from '../state/disk.ts'
import { CARRIED } from '../state/sandbox-files.ts'
import { createLimiters } from '../util/limiter.ts'
import type { AsyncResult } from '../util/result.ts'
import { run } from '../util/run.ts'
import type { Backups, Repository } from './backups.ts'
import { INSTALL_RESTIC, MISSING_RESTIC } from './failures.ts'
import { fetchBackup, verifyBackup } from './read.ts'
import { listBackups, openRepository } from './repository.ts'
import { INTERRUPTED, PATIENCE, type Restic } from './restic.ts'
import { createBackup, forgetBackups } from './write.ts'

/** The first whose exit status tells a missing repository from one that cannot be read. */
const OLDEST_MINOR = 17

/** A removal needs the repository to itself, so writers take turns. A long one lets the next begin after a minute. */
const writers = createLimiters(1, 60_000)
const readers = createLimiters(undefined, 3000)

/** Waits for a turn, unless the call is cancelled first. */
function inTurn<T>(limit: typeof writers, { signal }: Repository, work: () => AsyncResult<T>): AsyncResult<T> {
  return new ResultAsync(
    new Promise((resolve, reject) => {
      const leave = (): void => resolve(err(INTERRUPTED))
      signal?.addEventListener('abort', leave)
      limit(() => (signal?.removeEventListener('abort', leave), work())).then(resolve, reject)
    }),
  )
}

export function backupsWithRestic(disk: Disk, env: NodeJS.ProcessEnv, patience = PATIENCE): Backups {
  const on = (repository: Repository): Restic => ({ repository, env, patience })
  /** A transfer outlasts more faults than a question does. */
  const persistently = (repository: Repository): Restic => ({
    ...on(repository),
    patience: { ...patience, pause: 4 * patience.pause },
  })
  const fetchedFor = (name: string): string => `sandboxes/${name}/fetched`

  return {
    isInstalled: () => isOnPath('restic', env),
    version: () =>
      run('restic', ['version'], { env })
        .mapErr((why) => (why.code === 'program.missing' ? MISSING_RESTIC : why))
        .andThen(({ stdout }) => {
          const [version = 'of an unknown version', major, minor] = /(\d+)\.(\d+)\.\d+/.exec(stdout) ?? []
          return Number(major) > 0 || Number(minor) >= OLDEST_MINOR
            ? ok(version)
            : err(problem(MISSING_RESTIC.code, `restic ${version} is too old`, INSTALL_RESTIC))
        }),
    list: (repository) => inTurn(readers, repository, () => listBackups(disk, on(repository), true)),
    open: (repository) => inTurn(readers, repository, () => openRepository(disk, on(repository))),
    create: (repository, request) =>
      inTurn(writers, repository, () => {
        const carried = join(disk.root, 'sandboxes', request.about.sandbox, CARRIED)
        return createBackup(disk, persistently(repository), request, carried)
      }),
    forget: (repository, ids, now) => inTurn(writers, repository, () => forgetBackups(disk, on(repository), ids, now)),
    verify: (repository, id) => verifyBackup(persistently(repository), id),

    fileFor: (name, id) => join(disk.root, fetchedFor(name), `backup-${shortId(id)}.tar.gz`),
    fetch: (repository, request) => inTurn(readers, repository, () => fetchBackup(persistently(repository), request)),
    discardFetched: (name, needed) =>
      disk.list(fetchedFor(name)).andThen((files) => {
        const spare = files
          .map((file) => join(fetchedFor(name), file))
          .filter((path) => join(disk.root, path) !== needed)
        return ResultAsync.combine(spare.map((path) => disk.remove(path))).map(() => undefined)
      }),
  }
}
