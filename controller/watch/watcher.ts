// The loop of `reconcile --watch`. It is level-triggered: an event only says which sandbox to look at.
import type { PlanFlags } from '../../reconcilers/concerns/reconciler.ts'
import type { Plan } from '../../reconcilers/planner/pipeline.ts'
import { isError, type Problem } from '../../reconcilers/model/problem.ts'
import type { Records } from '../../reconcilers/model/record.ts'
import { isBeingReplaced } from '../../reconcilers/model/observed.ts'
import { canonical, same } from '../../reconcilers/model/values.ts'
import { getSpecFailure } from '../engine/sync.ts'
import { raiseAlarms } from '../engine/alerts.ts'
import { reconcileSandbox, type ReconcileRequest, type ApplyResult } from '../engine/apply/reconcile.ts'
import { observationLimit, createLimiters } from '../util/limiter.ts'
import { unexpected } from '../util/result.ts'
import { observe } from '../engine/observe/observe.ts'
import type { RunContext } from '../engine/context.ts'
import type { Specs } from '../sources/specs/load.ts'
import { SecretMemory } from '../secrets/memory.ts'
import { noteCommits } from '../engine/commits.ts'
import type { Dependencies } from '../engine/dependencies.ts'
import { type DesiredSet, desiredSetOf } from '../operations/desired-set.ts'
import { watchRequest } from '../operations/watch-request.ts'
import { readPins } from '../state/pins.ts'
import { FleetProgress } from './fleet-progress.ts'
import { HostMonitor } from './host-monitor.ts'
import { SharedLists } from './shared-lists.ts'
import { Worker, verdictOf, type TimerClock } from './worker.ts'

export interface WatchOptions {
  context: RunContext
  /** A world remembers what it has learnt of OpenShell, so a failure gets a new one. */
  newDeps(): Dependencies
  load(): Promise<Specs>
  env: NodeJS.ProcessEnv
  mode: PlanFlags
  prune: boolean
  isSelected(name: string, labels: Record<string, string>): boolean
  resyncMs?: number
  random(): number
  timers?: TimerClock
  /** Awaited before each pass. Passes that start no program would otherwise keep requests and signals waiting. */
  yieldTurn?(): Promise<void>
  /** Called for each pass that fails, and when what there is to say of a sandbox, or with no name of the specs, changes. */
  report(name: string | undefined, problems: Problem[], drift?: Plan): void
}

export const TICK_MS = 200
const GLANCES_PER_TICK = 10
const SMALL_FLEET = 30
const MAX_TICKS_PER_PROBE = 3
const JUMP_MS = 15_000
/** A spec must stay gone this long before it is pruned, since a file can be half-saved and still valid. */
const PRUNE_AFTER_MS = 30_000

export class Watcher {
  readonly workers = new Map<string, Worker>()
  readonly #options: WatchOptions
  readonly #context: RunContext
  readonly #secrets = new SecretMemory()
  readonly #said = new Map<string | undefined, string>()
  readonly #goneSince = new Map<string, number>()
  readonly #looker = observationLimit()
  readonly #lists = new SharedLists()
  /** Checks fall due together, and one at a time they leave a core for healing. */
  readonly #checker = createLimiters(1, 3000)
  readonly #progress: FleetProgress
  readonly #hostMonitor: HostMonitor
  /** By sandbox, the revision in whose application a step has failed. */
  readonly #failedRevisions = new Map<string, string>()
  #intent?: DesiredSet
  /** The pins at the last reload. */
  #pins?: string
  #compared?: Records
  #reloading: Promise<void> = Promise.resolve()
  #loadedAt = 0
  #specsAreValid = false
  #tickedAt?: number
  #ticks = 0
  #stopped = false

  constructor(options: WatchOptions) {
    this.#options = options
    const { reporter } = options.context
    const stepStarted: typeof reporter.stepStarted = (name, step) => {
      this.workers.get(name)?.send('ACTING')
      const { applied, running } = this.#intent?.records.get(name) ?? {}
      if (applied && (this.#intent?.resolvedSpecs.get(name)?.running ?? running)) this.#progress.recordStep(name, step)
      reporter.stepStarted?.(name, step)
    }
    this.#context = { ...options.context, reporter: { ...reporter, stepStarted } }
    this.#progress = new FleetProgress(this.#context, this.workers, (topic, problems) => {
      const gist = canonical(problems)
      if (problems.length > 0 && this.#said.get(`/${topic}`) !== gist) options.report(undefined, problems)
      this.#said.set(`/${topic}`, gist)
    })
    this.#hostMonitor = new HostMonitor({
      workers: this.workers,
      newDeps: () => options.newDeps(),
      onChange: () => (this.#context.deps = options.newDeps()),
      onError: (error) => this.#say(undefined, [unexpected(error)]),
    })
  }

  get store(): Dependencies['store'] {
    return this.#context.deps.store
  }

  /** False until the first load has given each sandbox its worker. */
  get specsAreValid(): boolean {
    return this.#specsAreValid && this.#intent !== undefined
  }

  /** Without a setting it grows with the fleet, so that a large one costs an idle host little. */
  get resyncMs(): number {
    const { size } = this.workers
    return this.#options.resyncMs ?? Math.min(Math.max(30_000, size * 6000, size * size * 360), 60 * 60_000)
  }

  /**
   * Reads the specs again, and wakes the sandboxes whose wishes changed. Calls queue up. After a mere change of the
   * registry, the commands that give secrets are not run again.
   */
  reload({ forRegistry = false } = {}): Promise<void> {
    this.#loadedAt = this.#context.deps.clock.now()
    this.#reloading = this.#reloading
      .then(() => (forRegistry || this.#secrets.refresh(), this.#reload()))
      .catch((error: unknown) => this.#judge([unexpected(error)]))
    return this.#reloading
  }

  /** To be called every TICK_MS. Its work is bounded, however many sandboxes there are. */
  tick(): void {
    const now = this.#context.deps.clock.now()
    const workers = [...this.workers.values()]
    const jumped = Math.abs(now - (this.#tickedAt ?? now) - TICK_MS) > JUMP_MS
    this.#tickedAt = now
    if (jumped) return workers.forEach((worker) => worker.send('CLOCK_JUMPED'))

    if (this.#intent && !this.#options.mode.dryRun && !this.#stopped) this.#progress.tick(this.#intent, now)
    const turn = this.#ticks++
    // It looks at every worker, so a large fleet gets it once a second.
    if (!this.#stopped && (workers.length <= SMALL_FLEET || turn % 5 === 0)) this.#hostMonitor.tick(now, this.resyncMs)
    for (let index = 0; index < Math.min(workers.length, GLANCES_PER_TICK); index++) {
      workers[(turn * GLANCES_PER_TICK + index) % workers.length]?.glance()
    }
    void workers[turn % workers.length]?.check(now)
    // A request costs far more than a glance, so a large fleet gets one only every few ticks.
    const pace = Math.min(Math.ceil(workers.length / SMALL_FLEET), MAX_TICKS_PER_PROBE)
    if (turn % pace === 0) void workers[(turn / pace) % workers.length]?.probe(now)
    const waiting = [...this.#goneSince].some(
      ([name, since]) => !this.workers.has(name) && now - since > PRUNE_AFTER_MS,
    )
    if (Math.abs(now - this.#loadedAt) > (waiting ? 5000 : this.resyncMs)) void this.reload()
    else if (turn % 5 === 0)
      this.#noticeOtherCommands().catch((error: unknown) => this.#say(undefined, [unexpected(error)]))
  }

  /** Lets the passes in hand come to their end. The session's signal keeps them from starting more. */
  async stop(): Promise<void> {
    this.#stopped = true
    for (const worker of this.workers.values()) worker.stop()
    await Promise.allSettled([
      this.#reloading,
      this.#progress.settled(),
      ...[...this.workers.values()].map(({ work }) => work),
    ])
  }

  async #reload(): Promise<void> {
    const { load, env, isSelected, prune } = this.#options
    this.#pins = await this.#readPins()
    const specs = await load()
    const result = await desiredSetOf(this.#context, specs, env, this.#secrets)
    this.#judge(result.isOk() ? result.value.problems : [result.error])
    if (result.isErr() || this.#stopped) return
    if (!this.#options.mode.dryRun) await this.#progress.loaded(specs, result.value.problems)

    const [before, intent] = [this.#intent, result.value]
    this.#intent = intent
    const now = this.#context.deps.clock.now()
    for (const name of this.#goneSince.keys()) if (!intent.removed.includes(name)) this.#goneSince.delete(name)
    for (const name of prune ? intent.removed : []) this.#goneSince.set(name, this.#goneSince.get(name) ?? now)
    const doomed = [...this.#goneSince].flatMap(([name, since]) => (now - since > PRUNE_AFTER_MS ? name : []))
    const labelsOf = (name: string): Record<string, string> =>
      (intent.resolvedSpecs.get(name) ?? intent.records.get(name))?.labels ?? {}
    const isChosen = (name: string): boolean =>
      isSelected(intent.resolvedSpecs.get(name)?.desired.renameTo ?? name, labelsOf(name))
    const names = new Set([...intent.resolvedSpecs.keys(), ...intent.kept, ...doomed].filter(isChosen))

    for (const [name, worker] of this.workers) {
      if (names.has(name)) continue
      worker.stop()
      this.workers.delete(name)
      this.#failedRevisions.delete(name)
    }
    for (const name of names) {
      const worker = this.workers.get(name)
      if (!worker) this.#keep(name)
      else if (!same(before?.resolvedSpecs.get(name), intent.resolvedSpecs.get(name))) worker.send('CHANGED')
      else if (worker.plan?.deferred && !intent.rollout.settings) worker.send('CHANGED')
    }
    this.#progress.changed()
  }

  #readPins(): Promise<string> {
    return readPins(this.store.disk).match(canonical, ({ message }) => message)
  }

  #judge(problems: Problem[]): void {
    this.#specsAreValid = !problems.some(isError)
    this.#say(undefined, problems)
    if (!this.#specsAreValid) this.#context.deps = this.#options.newDeps()
  }

  async #noticeOtherCommands(): Promise<void> {
    const [pins, known] = [await this.#readPins(), this.#pins]
    this.#pins = pins
    if (known !== undefined && pins !== known) await this.reload()
    const records = await this.#context.deps.store.registry.read()
    if (records.isErr() || records.value === this.#compared) return
    const behind = [...this.workers].filter(([name, worker]) => worker.isBehind(records.value.get(name)))
    // One that is at work is compared once it rests.
    if (behind.length === 0 && [...this.workers.values()].every(({ resting }) => resting))
      this.#compared = records.value
    if (behind.length === 0) return
    await this.reload({ forRegistry: true })
    for (const [, worker] of behind) worker.send('CHANGED')
  }

  #keep(name: string): void {
    const { mode, random, timers } = this.#options
    const settled = async (): Promise<void> => {
      this.#progress.changed()
      const alerts = mode.dryRun ? undefined : this.#intent?.alerts
      const told = alerts && (await raiseAlarms(this.#context.deps, name, alerts))
      if (told?.isErr()) this.#options.report(name, [told.error])
    }
    const threw = (error: unknown): void => {
      this.#said.delete(name)
      const problems = [{ ...unexpected(error), sandbox: name }]
      this.#say(name, problems)
      const spec = this.#intent?.resolvedSpecs.get(name)
      if (!this.workers.get(name)?.resting) {
        this.#progress.recordAvailability(name, { name, ran: [], problems }, undefined)
        if (spec) this.#progress.threw(spec, problems)
      }
      this.#context.deps = this.#options.newDeps()
    }
    const deps = (): Dependencies => this.#context.deps
    const resyncMs = (): number => this.resyncMs
    const worker = new Worker({
      deps,
      pass: (tunnelHasEnded) => this.#pass(name, tunnelHasEnded),
      settled,
      threw,
      checker: this.#checker,
      resyncMs,
      random,
      timers,
      dryRun: mode.dryRun === true,
    })
    this.workers.set(name, worker)
    worker.start()
  }

  async #pass(name: string, tunnelHasEnded: boolean): Promise<ApplyResult> {
    const intent = this.#intent
    if (!intent) return { name, ran: [], problems: [] }
    const context = { ...this.#context }
    const isKept = (each: string): boolean => this.workers.has(each)
    const wasRunning = this.workers.get(name)?.sawAgent === true
    const job = watchRequest(context, intent, name, { mode: this.#options.mode, isKept, tunnelHasEnded, wasRunning })
    const resolvedSpec = intent.resolvedSpecs.get(name)
    const began = context.deps.clock.now()
    const isChanged = resolvedSpec !== undefined && resolvedSpec.revision !== intent.records.get(name)?.target
    const outcome = await this.#looker(async () => {
      await this.#options.yieldTurn?.()
      if (this.#needsRepairFirst(name, resolvedSpec?.revision))
        await reconcileSandbox(context, { ...job, mode: { ...job.mode, repairOnly: true } })
      const expectsWork = isChanged || this.workers.get(name)?.state === 'suspect'
      return this.#lists.pass(context, job, { resyncMs: this.resyncMs, expectsWork }, () =>
        job.mode.dryRun ? this.#preview(context, job) : reconcileSandbox(context, job),
      )
    })
    if (job.mode.dryRun) this.#say(name, outcome.problems, outcome.plan)
    else {
      if (verdictOf(outcome) === 'failed') this.#said.delete(name)
      this.#say(name, outcome.problems, outcome.plan?.deferred && outcome.plan)
      if (!resolvedSpec || !getSpecFailure(resolvedSpec, outcome)) this.#failedRevisions.delete(name)
      else if (outcome.ran.some(({ failed }) => failed)) this.#failedRevisions.set(name, resolvedSpec.revision)
      this.#progress.recordAvailability(name, outcome, resolvedSpec)
      await noteCommits(context.deps.store, resolvedSpec ? [resolvedSpec] : [], [outcome])
      if (resolvedSpec) await this.#progress.passed(resolvedSpec, outcome, began)
    }
    if (outcome.problems.some(isError)) this.#context.deps = this.#options.newDeps()
    // Our own change, or another command's that made this pass stand back: either way the intent is out of date.
    if ((outcome.view?.record.target ?? '') !== (intent.records.get(name)?.target ?? '')) {
      await this.reload({ forRegistry: true })
      const target = this.#intent?.records.get(name)?.target
      const arrived = outcome.ran.length > 0 && target === resolvedSpec?.revision
      if (target !== intent.records.get(name)?.target && !arrived) this.workers.get(name)?.send('CHANGED')
    }
    return outcome
  }

  /** Whether the sandbox may be down, and its change has failed before. Another attempt, such as a build, can be slow. */
  #needsRepairFirst(name: string, revision: string | undefined): boolean {
    const worker = this.workers.get(name)
    if (!worker?.view?.record.applied || !revision || this.#failedRevisions.get(name) !== revision) return false
    return !isBeingReplaced(worker.view) && (worker.state === 'suspect' || !worker.sawReady)
  }

  async #preview(context: RunContext, { subject, mode, plan }: ReconcileRequest): Promise<ApplyResult> {
    const { name } = subject
    const seen = await observe(context, subject).andThen((view) =>
      plan(view, mode, []).map((drift) => ({ view, drift })),
    )
    const problems = seen.isOk() ? seen.value.drift.problems : [seen.error]
    const { view, drift } = seen.unwrapOr(undefined) ?? {}
    return { name, ran: [], problems, view, plan: drift }
  }

  #say(name: string | undefined, problems: Problem[], drift?: Plan): void {
    const gist = canonical([problems, drift?.steps.map(({ kind, reason }) => [kind, reason]), drift?.deferred?.length])
    if (this.#said.get(name) !== gist) this.#options.report(name, problems, drift)
    this.#said.set(name, gist)
  }
}
