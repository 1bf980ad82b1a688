// A watcher from start to stop, for the command line and the library.
import { once } from 'node:events'
import { setImmediate, setTimeout as sleep } from 'node:timers/promises'
import { ok, ResultAsync, safeTry } from 'neverthrow'
// Loaded now, since an upgrade may have removed its file by the time of the first alert.
import '../../agents/system/outbound.ts'
import { type Problem, warning } from '../../reconcilers/model/problem.ts'
import { milliseconds } from '../../reconcilers/model/values.ts'
import { openContext } from '../engine/context.ts'
import type { Dependencies } from '../engine/dependencies.ts'
import type { Caller, Report } from '../operations/caller.ts'
import type { PlanOptions } from '../operations/prepare.ts'
import { checkPrune, selector } from '../operations/selection.ts'
import { type SourceRequest, type SpecSource, specSource } from '../sources/spec-source.ts'
import { HEARTBEAT_MS, writeHeartbeat } from '../state/heartbeat.ts'
import { type AsyncResult, nothing, unexpected } from '../util/result.ts'
import { checkDurations } from './durations.ts'
import { watchFiles } from './files.ts'
import { Publisher } from './publisher.ts'
import { TICK_MS, Watcher, type WatchOptions } from './watcher.ts'

const POLL = '30s'

export interface WatchRequest extends SourceRequest, Omit<PlanOptions, 'allowReplace' | 'recover' | 'startFresh'> {
  /** How often every sandbox is observed in full, such as `5m`. */
  resync?: string
  /** How often the git repository is fetched. */
  poll?: string
}

export interface WatchHooks {
  report: WatchOptions['report']
  /** A failure of the watcher itself, which it survives. */
  failed(problem: Problem): void
  /** Called before the first pass. An error cancels the watch. */
  starting?(watcher: Watcher, source: string, publisher: Publisher): AsyncResult<void>
  /** Called after the abort, before the passes in progress are awaited. */
  stopping?(): void
}

type WatchCaller = Caller & { signal: AbortSignal }

/**
 * Keeps the sandboxes at their specs until the signal aborts and the passes in progress have ended. Agents keep
 * running. If another watcher has the state folder, it returns at once with a warning.
 */
export function runWatcher(caller: WatchCaller, request: WatchRequest, hooks: WatchHooks): AsyncResult<Report<object>> {
  const { dryRun, takeOver, prune = false, resync } = request
  return safeTry<Report<object>, Problem>(async function* () {
    yield* checkPrune(request)
    yield* checkDurations(request)
    const isSelected = yield* selector(request)
    const source = yield* specSource(caller, request, { writes: !dryRun })
    const deps = caller.newDeps()
    const lock = dryRun ? undefined : await deps.store.disk.lock('watcher', 0)
    if (lock?.isErr() && lock.error.code === 'lock.busy') {
      const message = `another watcher looks after ${caller.stateDir}, so this one stands down`
      return ok({ problems: [warning('watch.running', message)] })
    }
    const release = lock ? yield* lock : nothing

    const watched = safeTry<Report<object>, Problem>(async function* () {
      const publisher = new Publisher(deps, dryRun === true, hooks.failed)
      const reporter = publisher.listening(caller.progress)
      const context = yield* openContext(deps, { writes: !dryRun, reporter, signal: caller.signal })
      const files = watchFiles(source.paths, caller.stateDir, () => void watcher.reload())
      const watcher: Watcher = new Watcher({
        context,
        newDeps: caller.newDeps,
        load: () => source.load().then((specs) => (isOpen && files.add(specs.named), specs)),
        env: caller.env,
        mode: { dryRun, takeOver },
        prune,
        isSelected,
        resyncMs: resync ? milliseconds(resync) : undefined,
        random: Math.random,
        yieldTurn: () => setImmediate(),
        report: hooks.report,
      })
      // Adding a path would reopen a closed file watch.
      let isOpen = true
      await publisher.follow(watcher.workers)
      const started = (await hooks.starting?.(watcher, source.label, publisher)) ?? ok()
      const publishing = setInterval(() => publisher.tick().catch((error) => hooks.failed(unexpected(error))), TICK_MS)
      try {
        if (started.isOk()) await untilAborted(watcher, source, deps, request, hooks, caller.signal)
      } finally {
        isOpen = false
        await Promise.all([files.close(), watcher.stop()])
        clearInterval(publishing)
        await publisher.tick(Infinity)
      }
      return started.map(() => ({ problems: [] }))
    })
    return new ResultAsync(Promise.resolve(watched).finally(release))
  })
}

async function untilAborted(
  watcher: Watcher,
  source: SpecSource,
  { store }: Dependencies,
  { dryRun, poll, resync }: WatchRequest,
  hooks: WatchHooks,
  signal: AbortSignal,
): Promise<void> {
  const beat = (): void => {
    const states = [...watcher.workers].map(([name, { state }]) => [name, state] as const)
    if (!dryRun) void writeHeartbeat(store.disk, Object.fromEntries(states)).orTee(hooks.failed)
  }
  const pull = async (): Promise<void> => {
    if ((await source.fetch?.()) && !signal.aborted) await watcher.reload()
  }
  const keepPulling = async (everyMs: number): Promise<void> => {
    while (await sleep(everyMs, true, { signal }).catch(() => false))
      await pull().catch((error: unknown) => hooks.failed(unexpected(error)))
  }

  await watcher.reload()
  beat()
  const timers = [setInterval(() => watcher.tick(), TICK_MS), setInterval(beat, HEARTBEAT_MS)]
  if (source.fetch) void keepPulling(milliseconds(poll ?? resync ?? POLL))
  if (!signal.aborted) await once(signal, 'abort')
  timers.forEach(clearInterval)
  hooks.stopping?.()
}
