// Finds and removes what a self-test has made.
import { err, ok, okAsync, ResultAsync, safeTry } from 'neverthrow'
import type { Container } from '../../../../reconcilers/model/observed.ts'
import { type AsyncResult, nothing } from '../../../util/result.ts'
import { leadsTo } from '../../../engine/observe/tunnels.ts'
import type { SandboxSummary, Runtime } from '../../../runtimes/runtime.ts'
import type { Dependencies } from '../../../engine/dependencies.ts'
import type { Tunnel } from '../../../host/listener.ts'
import { eventually, untrue } from './trial.ts'
import { Intent } from './intents.ts'
export const MARK_LABEL = 'sandkeeper-self-test'
export const DELETE_MS = 120_000

export const ownSandbox = (runtime: Runtime, { name, mark }: Intent): AsyncResult<SandboxSummary | undefined> =>
  runtime.list(name).map((all) => all.find((each) => each.name === name && each.labels[MARK_LABEL] === mark))

/** None where there is no engine to ask. */
export const ownContainers = (runtime: Runtime, { id }: Intent): AsyncResult<Container[]> =>
  runtime
    .engine()
    .andThen((engine) => engine?.containers() ?? okAsync([]))
    .map((all) => all.filter(({ sandboxId }) => sandboxId === id))

export function ownTunnels(deps: Dependencies, intent: Intent): AsyncResult<Tunnel[]> {
  return safeTry(async function* () {
    const rows = (yield* deps.runtime(intent.place).forwardList()).filter(({ sandbox }) => sandbox === intent.name)
    const listeners = yield* deps.host.listeners(rows.map(({ pid }) => pid))
    return ok(listeners.flatMap((each) => (each.tunnel && leadsTo(each, intent, rows) ? [each.tunnel] : [])))
  })
}

/** Deletes the sandbox if it has the self-test's label, and waits until it and its container are gone. */
export function removeSandbox(deps: Dependencies, intent: Intent, patienceMs: number): AsyncResult<void> {
  const runtime = deps.runtime(intent.place)
  return safeTry(async function* () {
    const found = yield* ownSandbox(runtime, intent)
    const known = { ...intent, id: found?.id ?? intent.id }
    const gone = (): AsyncResult<void> =>
      safeTry(async function* () {
        const still = yield* ownSandbox(runtime, known)
        if (still) return err(untrue(`sandbox ${intent.name} is still listed after its deletion, as ${still.phase}`))
        const [container] = yield* ownContainers(runtime, known)
        return container ? err(untrue(`container ${container.id.slice(0, 12)} outlives its deleted sandbox`)) : ok()
      })
    if (found) yield* runtime.delete(intent.name)
    return eventually(deps.clock, patienceMs, gone)
  })
}

/** Tries each part, whatever became of the others, and fails with the first fault. */
export function clearAway(deps: Dependencies, intent: Intent, patienceMs = DELETE_MS): AsyncResult<void> {
  const runtime = deps.runtime(intent.place)
  return safeTry(async function* () {
    // Its deletion takes the tunnel off OpenShell's list.
    const tunnels = await ownTunnels(deps, intent)
    const sandbox = await removeSandbox(deps, intent, patienceMs)
    const ended = await tunnels.asyncAndThen((all) => ResultAsync.combine(all.map((each) => deps.host.end(each))))
    const credentials = await ResultAsync.combine(intent.providers.map((each) => runtime.removeCredential(each)))
    yield* sandbox
    yield* ended
    return credentials.map(nothing)
  })
}
