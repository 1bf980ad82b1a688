import type { ResolvedSpec } from '../../../reconcilers/model/desired.ts'
import { isError, type Problem, warning } from '../../../reconcilers/model/problem.ts'
import { canonical } from '../../../reconcilers/model/values.ts'
import { openContext } from '../../engine/context.ts'
import type { Dependencies } from '../../engine/dependencies.ts'
import { examineModelServer } from '../../engine/model-server.ts'
import { resolveSpecs } from '../../engine/resolve.ts'
import { loadSpecs } from '../../sources/specs/load.ts'
import type { Caller } from '../caller.ts'
import type { Diagnosis } from './diagnosis.ts'

/** One line for each model that a running sandbox asks of a server on this host. It needs no sandbox to exist. */
export async function checkModelServers(deps: Dependencies, resolvedSpecs: ResolvedSpec[]): Promise<Diagnosis[]> {
  const uses = resolvedSpecs
    .filter(({ running }) => running)
    .flatMap(({ desired: { place, checks } }) =>
      checks.flatMap((check) => (check.kind === 'inference' ? { place, check } : [])),
    )
  const distinct = new Map(uses.map((use) => [canonical([use.place, use.check.baseUrl, use.check.expects]), use]))
  const verdicts = await Promise.all(
    [...distinct.values()].map(({ place, check }) => examineModelServer(deps, place, check)),
  )
  return verdicts
    .filter((each) => each !== undefined)
    .map(({ message, next, isCertain }) => ({
      check: 'model',
      status: !next ? 'ok' : isCertain ? 'error' : 'warning',
      message,
      next,
    }))
}

/** What stands in the way of one sandbox of a folder of specs. Empty too where its gateway cannot be asked. */
export async function modelServerWarnings(caller: Caller, folder: string, name: string): Promise<Problem[]> {
  const deps = caller.newDeps()
  const specs = await loadSpecs([folder])
  const sandboxes = specs.problems.some(isError) ? [] : specs.sandboxes.filter((each) => each.name === name)
  const checks = await openContext(deps, { writes: false })
    .andThen((context) => resolveSpecs(context, { sandboxes, elsewhere: [] }, caller.env))
    .map(({ resolvedSpecs }) => checkModelServers(deps, resolvedSpecs))
    .unwrapOr([])
  return checks.flatMap(({ message, next }) => (next ? warning('doctor.model', message, next) : []))
}
