// Which repositories a `backup` command reads.
import { existsSync } from 'node:fs'
import { err, ok, okAsync, ResultAsync, safeTry } from 'neverthrow'
import type { BackupSettings } from '../../../reconcilers/model/backup.ts'
import { isError } from '../../../reconcilers/model/problem.ts'
import type { Repository } from '../../backups/backups.ts'
import { lastSettings, NOT_CONFIGURED, repositoryOf } from '../../engine/backup-access.ts'
import { resolveSpecs } from '../../engine/resolve.ts'
import { type SourceRequest, specSource } from '../../sources/spec-source.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Caller } from '../caller.ts'
import { openRegistry } from '../registered.ts'

/**
 * Those of the specs, if the request names any. Otherwise that of the sandbox `name`, or those of all sandboxes, or the
 * last that this host used; and on a machine that has used none, that of ./specs.
 */
export const repositoriesFor = (
  caller: Caller,
  name: string | undefined,
  source: SourceRequest,
): AsyncResult<Repository[]> =>
  safeTry(async function* () {
    const isNamed = Boolean(source.paths?.length) || source.git !== undefined
    const stored = isNamed ? [] : yield* storedRepositories(caller, name)
    const found = stored.length === 0 && (isNamed || existsSync('specs')) ? [yield* ofSpecs(caller, source)] : stored
    return found.length > 0 ? ok(found.map((each) => ({ ...each, signal: caller.signal }))) : err(NOT_CONFIGURED)
  })

const storedRepositories = (caller: Caller, name: string | undefined): AsyncResult<Repository[]> =>
  openRegistry(caller).andThen(({ context: { deps }, records }) => {
    const users = [...records].filter(([each]) => !records.get(name ?? '')?.backup || each === name)
    const byLocation = new Map<string, [string, BackupSettings]>(
      users.flatMap(([each, { backup }]) => (backup ? [[backup.repository, [each, backup]]] : [])),
    )
    if (byLocation.size > 0)
      return ResultAsync.combine([...byLocation.values()].map((each) => repositoryOf(deps, ...each)))
    return lastSettings(deps).andThen((last) =>
      last ? repositoryOf(deps, undefined, last).map((one) => [one]) : okAsync([]),
    )
  })

const ofSpecs = (caller: Caller, source: SourceRequest): AsyncResult<Repository> =>
  safeTry(async function* () {
    const specs = await (yield* specSource(caller, source, { writes: false })).load()
    const fault = [...specs.sourceProblems, ...specs.problems].find(isError)
    if (fault) return err(fault)
    const { context } = yield* openRegistry(caller)
    const { backup, secrets } = yield* resolveSpecs(context, { ...specs, sandboxes: [], elsewhere: [] }, caller.env)
    return backup ? repositoryOf(context.deps, undefined, backup, secrets) : err(NOT_CONFIGURED)
  })
