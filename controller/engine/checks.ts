import { ok, okAsync, safeTry } from 'neverthrow'
import type { Check, CheckResult, Requests } from '../../agents/shared/protocol.ts'
import { dueChecks, withResults } from '../../reconcilers/compare/checks.ts'
import { withModelNamed } from '../../reconcilers/compare/model-check.ts'
import { getAdmittedBinaries } from '../../reconcilers/compare/routes.ts'
import type { CheckStates } from '../../reconcilers/model/check-states.ts'
import type { Target } from '../../reconcilers/model/desired.ts'
import type { AsyncResult } from '../util/result.ts'
import { environmentOf } from './guest-requests.ts'
import { withHostsView } from './model-server.ts'
import { GUEST_TIMEOUT_MS } from '../runtimes/guest.ts'
import type { Dependencies } from './dependencies.ts'

/** Runs, inside a Ready sandbox, the checks that are due. It stores nothing. */
export function runDueChecks(deps: Dependencies, target: Target, states: CheckStates): AsyncResult<CheckStates> {
  const { desired } = target
  const checks = dueChecks(desired, states, deps.clock.now())
  if (checks.length === 0) return okAsync(withResults(desired, states, [], 0))
  return runChecks(deps, target, checks).map((results) => withResults(desired, states, results, deps.clock.now()))
}

export function runChecks(
  deps: Dependencies,
  { desired, ports }: Pick<Target, 'desired' | 'ports'>,
  checks: Check[],
  options: Pick<Requests['checks'], 'withOutput'> = {},
): AsyncResult<CheckResult[]> {
  const longest = Math.max(...checks.map((check) => (check.kind === 'command' ? check.timeoutMs : 0)))
  return safeTry(async function* () {
    const environment = yield* environmentOf('api', desired, deps.store.of(desired.name))
    const admittedBinaries = getAdmittedBinaries(desired, checks)
    const request = { checks, environment, admittedBinaries, port: ports.api ?? 0, ...options }
    const results = yield* deps
      .runtime(desired.place)
      .guest(desired.name, 'checks', request, GUEST_TIMEOUT_MS + longest)
    const named = results.map((result) => withModelNamed(result, checks))
    return ok(await Promise.all(named.map((result) => withHostsView(deps, desired.place, checks, result))))
  })
}
