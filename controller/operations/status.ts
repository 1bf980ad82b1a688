import { ok, safeTry } from 'neverthrow'
import { haltProblem } from '../../reconcilers/status/rollout.ts'
import { lastBackupOf } from '../../reconcilers/status/backup-health.ts'
import { type Condition, conditionsOf, urlsOf } from '../../reconcilers/status/conditions.ts'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import { problem, type Problem, warning } from '../../reconcilers/model/problem.ts'
import { getOwn } from '../../reconcilers/model/values.ts'
import type { ObservedState } from '../../reconcilers/model/observed.ts'
import { observationLimit } from '../util/limiter.ts'
import { runDueChecks } from '../engine/checks.ts'
import { observe } from '../engine/observe/observe.ts'
import { createHostCache } from '../engine/observe/host-cache.ts'
import { describeFailure } from '../engine/sync.ts'
import { readCommits } from '../engine/commits.ts'
import { readHeartbeat, type WatcherStatus } from '../state/heartbeat.ts'
import type { Dependencies } from '../engine/dependencies.ts'
import { type RemoteDashboard, remoteDashboard } from './dashboard.ts'
import { openRegistry, refsOf } from './registered.ts'
import { isSelective, type Selection, selectRegistered } from './selection.ts'
import { type FailureStatus, readSync, type SyncStatus } from './sync.ts'
import type { Location } from '../../reconcilers/model/record.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Caller, FullReport } from './caller.ts'

export interface Status extends Location {
  name: string
  agent: string
  ready: boolean
  running: boolean
  restarts: number
  ports: Record<string, number>
  urls: Record<string, string>
  remoteDashboard?: RemoteDashboard
  home?: string
  labels: Record<string, string>
  source: string
  adopted: boolean
  commit?: string
  /** The newest good backup from this host. `taken` is in ISO 8601. */
  lastBackup?: { id: string; taken: string }
  conditions: Condition[]
}

/** The sandbox's condition of this type, if it has one. */
export const conditionOf = ({ conditions }: Status, type: string): Condition | undefined =>
  conditions.find((each) => each.type === type)

export interface StatusRequest extends Selection {
  /** Runs the checks now, instead of using the watcher's results. */
  refresh?: boolean
}

export interface StatusDocument extends SyncStatus {
  sandboxes: Status[]
  watcher: WatcherStatus | null
}

/** Observes the selected sandboxes, and changes nothing. One that is not as its spec says adds an error. */
export const status = (caller: Caller, options: StatusRequest): AsyncResult<FullReport<StatusDocument>> =>
  safeTry(async function* () {
    const { context, records } = yield* openRegistry(caller)
    const chosen = yield* selectRegistered(records, options)
    const from = createHostCache(context.deps)
    const subject = refsOf(records)
    const looker = observationLimit()
    const problems: Problem[] = []
    const watcher = yield* readHeartbeat(context.deps.store.disk)
    const isWatched = (name: string): boolean =>
      watcher?.running === true && Object.hasOwn(watcher.states, name) && !options.refresh

    const looks = chosen.map(async (name) => {
      const view = await looker(() => observe(context, subject(name), from))
      if (view.isErr()) problems.push({ ...view.error, sandbox: name })
      return view.isOk()
        ? statusOf(context.deps, name, isWatched(name) ? view.value : await withFreshChecks(context.deps, view.value))
        : []
    })
    const commits = yield* readCommits(context.deps.store.disk)
    const sandboxes = (await Promise.all(looks)).flat().map((each) => ({ ...each, commit: getOwn(commits, each.name) }))
    const sync = yield* readSync(context.deps.store)
    const failures = sync.failures.filter(
      ({ sandbox }) => !sandbox || !isSelective(options) || chosen.includes(sandbox),
    )
    const halt = sync.rollout?.halt
    return ok({
      json: { sandboxes, watcher: watcher ?? null, ...sync, failures },
      problems: [
        ...problems,
        ...sandboxes.flatMap(problemsOf),
        // A Stalled sandbox has said so already.
        ...failures.filter(({ code }) => code !== 'spec.stalled').map(failureWarning),
        ...(halt ? [{ ...haltProblem(halt), severity: 'warning' as const }] : []),
      ],
    })
  })

const failureWarning = (failure: FailureStatus): Problem => ({
  ...warning(failure.sandbox ? 'spec.not-applied' : 'source.failing', describeFailure(failure), failure.next),
  sandbox: failure.sandbox,
})

/** Without a watcher, only this command runs the checks. */
async function withFreshChecks(deps: Dependencies, view: ObservedState): Promise<ObservedState> {
  const target = lastAppliedTarget(view)
  return {
    ...view,
    checks: target && view.inside.is === 'present' ? await runDueChecks(deps, target, {}).unwrapOr({}) : {},
  }
}

/** A sandbox's status from one observation, without its commit. Empty if it has no accepted spec. */
export function statusOf(deps: Dependencies, name: string, view: ObservedState): Status[] {
  const target = lastAppliedTarget(view)
  if (!target) return []
  const { place, labels, running, restarts, source } = view.record
  const conditions = conditionsOf(target, view)
  const ready = conditions[0]?.status === 'True'
  const home = deps.runtime(place).hostPath(name, target.desired.manifest.home)
  const urls = urlsOf(target)
  const last = lastBackupOf(name, view.record)
  const facts = { labels, ...place, source: source.id, adopted: view.record.adopted !== undefined }
  return [
    {
      name,
      agent: target.desired.agent,
      ready,
      running,
      restarts,
      ports: target.ports,
      urls,
      remoteDashboard: remoteDashboard(target.desired, urls),
      home,
      ...facts,
      lastBackup: last && { id: last.id, taken: new Date(last.at).toISOString() },
      conditions,
    },
  ]
}

/** Conditions that can be False while the sandbox is Ready, each with the code of its warning. */
const WARNINGS = {
  AgentReady: 'agent.not-ready',
  MemorySufficient: 'agent.memory',
  SnapshotsCurrent: 'snapshot.not-current',
  BackupsCurrent: 'backup.not-current',
  PolicyApplied: 'policy.global',
}

/** The errors and warnings that a sandbox's conditions amount to. */
export function problemsOf(status: Status): Problem[] {
  const [ready, stalled, paused] = ['Ready', 'Stalled', 'Paused'].map((type) => conditionOf(status, type))
  const isIntact = ready?.status !== 'Unknown' && !['Error', 'Missing', 'ContainerMissing'].includes(`${ready?.reason}`)
  const asWished = status.running ? status.ready : isIntact
  const problems = [
    paused && warning('sandbox.paused', paused.message),
    !paused && stalled?.status === 'True' && problem('sandbox.stalled', stalled.message),
    !paused && !asWished && problem('sandbox.not-ready', ready?.message ?? '', 'Run "sandkeeper reconcile".'),
    ...status.conditions
      .filter(({ type, status }) => /Reachable$|^Check\//.test(type) && status === 'False')
      .map(({ type, message }) => warning('check.failed', `${type} fails: ${message}`)),
    ...Object.entries(WARNINGS).map(([type, code]) => {
      const condition = conditionOf(status, type)
      return condition?.status === 'False' && warning(code, condition.message)
    }),
  ]
  return problems.flatMap((each) => (each ? { ...each, sandbox: status.name } : []))
}
