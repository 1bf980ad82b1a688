// One sandbox under watch: its machine, its passes, and the cheap probes between them.
import { okAsync, ResultAsync } from 'neverthrow'
import { type Actor, type ActorOptions, createActor } from 'xstate'
import { checkAskingForRestart, dueChecks } from '../../reconcilers/compare/checks.ts'
import { WAITING } from '../../reconcilers/concerns/arrival.ts'
import type { CheckStates } from '../../reconcilers/model/check-states.ts'
import type { Target } from '../../reconcilers/model/desired.ts'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import type { Plan } from '../../reconcilers/planner/pipeline.ts'
import { classifyPass } from '../../reconcilers/planner/failures.ts'
import { isError } from '../../reconcilers/model/problem.ts'
import type { SandboxRecord } from '../../reconcilers/model/record.ts'
import { ifPresent } from '../../reconcilers/model/observation.ts'
import { mapValues, same } from '../../reconcilers/model/values.ts'
import type { Forward, ObservedState } from '../../reconcilers/model/observed.ts'
import { getCondition } from '../../reconcilers/status/availability.ts'
import type { ApplyResult } from '../engine/apply/reconcile.ts'
import type { Limiters } from '../util/limiter.ts'
import { runDueChecks } from '../engine/checks.ts'
import { answersThrough } from '../engine/observe/forwards.ts'
import type { Dependencies } from '../engine/dependencies.ts'
import { sandboxMachine, type PassResult, type WatchEvent } from './machine.ts'

export type TimerClock = NonNullable<ActorOptions<typeof sandboxMachine>['clock']>

export interface WorkerDeps {
  deps(): Dependencies
  pass(tunnelHasEnded: boolean): Promise<ApplyResult>
  /** Called after each pass and each round of checks. */
  settled(): Promise<void>
  /** Called with whatever a pass, a probe or a check throws. */
  threw(error: unknown): void
  /** Where its checks wait for their turn. */
  checker: Limiters
  resyncMs(): number
  random(): number
  timers?: TimerClock
  dryRun: boolean
}

const PROBE_EVERY_MS = 2000
/** While another host hands a sandbox over, its agent runs nowhere. */
const MAX_HANDOVER_BACKOFF_MS = 15_000

/** Whether a pass went well, stalled, failed, or waits for another host. */
export function verdictOf({ view, problems }: ApplyResult): PassResult {
  const errors = problems.filter(isError)
  const waits = errors.length > 0 && errors.every(({ code }) => code === WAITING)
  return waits ? 'waiting' : classifyPass(problems, view?.record)
}

export class Worker {
  readonly #care: WorkerDeps
  readonly #actor: Actor<typeof sandboxMachine>
  #goal?: Target
  #maxBackoffMs = Infinity
  #probedAt = 0
  #probing = false
  #checking = false
  #checks: CheckStates = {}
  /** The view under which the helper did not answer a request for checks. */
  #unanswered?: ObservedState
  /** The pass in hand, or the last one. */
  work: Promise<unknown> = Promise.resolve()
  view?: ObservedState
  /** What the last pass left undone. */
  plan?: Plan
  passes = 0

  constructor(care: WorkerDeps) {
    this.#care = care
    const failed = (error: unknown): PassResult => (care.threw(error), 'failed')
    const pass = (): Promise<PassResult> => (this.work = this.#pass().catch(failed))
    const input = { ...care, pass, getMaxBackoffMs: () => this.#maxBackoffMs }
    this.#actor = createActor(sandboxMachine, { input, ...(care.timers && { clock: care.timers }) })
  }

  start(): void {
    this.#actor.start()
  }

  stop(): void {
    this.#actor.stop()
  }

  send(type: WatchEvent['type']): void {
    if (this.#actor.getSnapshot().status === 'active') this.#actor.send({ type })
  }

  get state(): string {
    const { value } = this.#actor.getSnapshot()
    return typeof value === 'string' ? value : value.working
  }

  get checks(): CheckStates {
    return this.#checks
  }

  /** Whether the last pass saw the agent run. */
  get sawAgent(): boolean {
    return this.view !== undefined && ifPresent(this.view.inside)?.processes.api !== undefined
  }

  /** Whether the last pass left the sandbox Ready. */
  get sawReady(): boolean {
    return this.view !== undefined && getCondition(this.view, 'Ready')?.status === 'True'
  }

  get resting(): boolean {
    return ['healthy', 'backingOff', 'stalled'].includes(this.state)
  }

  /** Whether another command has changed the record since the last pass, as `resume` does. */
  isBehind(record: SandboxRecord | undefined): boolean {
    return (
      this.resting &&
      this.view !== undefined &&
      (record ? !same(record, this.view.record) : this.view.record.target !== '')
    )
  }

  /** Costs no process and no connection. */
  glance(): void {
    if (this.resting && this.#tunnelHasEnded()) this.send('SUSPECT')
  }

  /** One request through each tunnel that is still ours. A failure is only a reason to look closer. */
  async probe(now: number): Promise<void> {
    if (!this.resting || this.#probing || Math.abs(now - this.#probedAt) < PROBE_EVERY_MS) return
    this.#probedAt = now
    this.#probing = true
    await this.#probe().catch((error: unknown) => this.#care.threw(error))
    this.#probing = false
  }

  async check(now: number): Promise<void> {
    const { view } = this
    const target = this.#goal
    const up = view && ifPresent(view.inside)?.processes.api
    if (!target || !up || !this.resting || this.#checking || this.#care.dryRun) return
    if (view === this.#unanswered || dueChecks(target.desired, this.#checks, now).length === 0) return

    this.#checking = true
    const answered = await this.#check(target, view).catch((error: unknown) => (this.#care.threw(error), false))
    // A helper that did not answer says nothing of the checks. They rest until a pass has seen the sandbox again.
    this.#unanswered = answered ? undefined : view
    this.#checking = false
  }

  async #probe(): Promise<void> {
    const { host } = this.#care.deps()
    const [target, view] = [this.#goal, this.view]
    for (const forward of this.#serving()) {
      const alive = target && view && forward.tunnel && host.isAlive(forward.tunnel)
      if (!alive || !(await answersThrough(host, forward, target.desired, view.record))) this.send('SUSPECT')
    }
  }

  async #check(target: Target, view: ObservedState): Promise<boolean> {
    const deps = this.#care.deps()
    const ran = await new ResultAsync(this.#care.checker(() => runDueChecks(deps, target, this.#checks))).andThrough(
      (states) => (this.resting ? deps.store.of(target.desired.name).saveChecks(states) : okAsync()),
    )
    if (ran.isOk() && this.resting) {
      this.#checks = ran.value
      if (checkAskingForRestart(target.desired, ran.value, view.record)) this.send('SUSPECT')
      await this.#care.settled()
    }
    return ran.isOk()
  }

  #serving(): Forward[] {
    return (this.view && ifPresent(this.view.forwards))?.ours.filter(({ answers }) => answers) ?? []
  }

  #tunnelHasEnded(): boolean {
    const { host } = this.#care.deps()
    return this.#serving().some(({ tunnel }) => tunnel && !host.isAlive(tunnel))
  }

  async #pass(): Promise<PassResult> {
    const outcome = await this.#care.pass(this.#tunnelHasEnded())
    const { view, ran } = outcome
    this.view = view
    this.plan = outcome.plan
    this.passes++
    this.#goal = view && lastAppliedTarget(view)
    // A new launch may have new keys, so its checks are due at once.
    const launched = ran.some(({ step }) => step.kind === 'agent.start')
    this.#checks = mapValues(view?.checks ?? {}, (state) => (launched ? { ...state, at: 0 } : state))
    await this.#care.settled()
    const verdict = verdictOf(outcome)
    const isDegraded = verdict === 'failed' && this.sawReady
    // A refused change costs no more than a resync, and must not make the resyncs rarer.
    const isRefused = isDegraded && !ran.some(({ failed }) => failed)
    this.#maxBackoffMs = verdict === 'waiting' ? MAX_HANDOVER_BACKOFF_MS : isRefused ? this.#care.resyncMs() : Infinity
    return isDegraded ? 'degraded' : verdict
  }
}
