// The watcher's work across sandboxes: it moves the rollout on, and raises the host's alarms.
import { duePasses } from '../../reconcilers/fleet/rollout.ts'
import type { Pass } from '../../reconcilers/fleet/rollout-members.ts'
import type { ResolvedSpec } from '../../reconcilers/model/desired.ts'
import { distinct, type Problem } from '../../reconcilers/model/problem.ts'
import { declaredName } from '../../reconcilers/model/rename.ts'
import type { Step, StepKind } from '../../reconcilers/model/step.ts'
import type { Availability } from '../../reconcilers/status/availability.ts'
import { titleOf } from '../../reconcilers/steps/rules.ts'
import type { ApplyResult } from '../engine/apply/reconcile.ts'
import type { RunContext } from '../engine/context.ts'
import { raiseHostAlarms } from '../engine/host-alarms.ts'
import { getPassAvailability, raiseIncidentAlarms } from '../engine/incident-alarms.ts'
import { passOf, stepRollout } from '../engine/rollout.ts'
import { noteLoad, noteOutcomes } from '../engine/sync.ts'
import type { DesiredSet } from '../operations/desired-set.ts'
import type { Specs } from '../sources/specs/load.ts'
import { unexpected } from '../util/result.ts'
import type { Worker } from './worker.ts'

/** For a delivery that failed, a soak that `resume` restarted, and an alarm that rises with time. */
const REVIEW_MS = 10_000
/** Passes end at different times, so the sandboxes that wait for a person get this long to share one alert. */
const GROUPING_MS = 10_000

/** The agent is down while one of these steps runs. */
const INTERRUPTING_STEPS: StepKind[] = [
  'sandbox.create',
  'sandbox.start',
  'workspace.save',
  'agent.start',
  'agent.await',
]

export class FleetProgress {
  readonly #context: RunContext
  readonly #workers: ReadonlyMap<string, Worker>
  readonly #report: (topic: string, problems: Problem[]) => void
  readonly #passes = new Map<string, Pass>()
  readonly #availability = new Map<string, Availability>()
  #hasNews = false
  #reviewedAt = 0
  #soakEnds = Infinity
  /** The rollout and the alarms take turns of their own, so that a slow webhook holds up no stage. */
  readonly #inHand = new Map<string, Promise<unknown>>()
  readonly #due = new Set<string>()

  constructor(
    context: RunContext,
    workers: ReadonlyMap<string, Worker>,
    report: (topic: string, problems: Problem[]) => void,
  ) {
    this.#context = context
    this.#workers = workers
    this.#report = report
  }

  /** Takes note of a reading of the specs. */
  async loaded(specs: Specs, problems: Problem[]): Promise<void> {
    const noted = await noteLoad(this.#context.deps, specs, problems)
    if (noted.isErr()) this.#report('sync', [noted.error])
  }

  /** Takes note of a pass that ended in an unexpected error. */
  threw(spec: ResolvedSpec, problems: Problem[]): void {
    this.#passes.set(declaredName(spec.desired), passOf(spec, { problems }, this.#context.deps.clock.now()))
    this.changed()
  }

  /** Takes note of a sandbox's pass, which began at `at`. */
  async passed(spec: ResolvedSpec, outcome: ApplyResult, at: number): Promise<void> {
    this.#passes.set(declaredName(spec.desired), passOf(spec, outcome, at))
    const noted = await noteOutcomes(this.#context.deps, [spec], [outcome])
    if (noted.isErr()) this.#report('sync', [noted.error])
    this.changed()
  }

  /** Records whether the sandbox is available after a pass, also one without a spec. */
  recordAvailability(name: string, outcome: ApplyResult, spec: ResolvedSpec | undefined): void {
    const availability = getPassAvailability(outcome, spec)
    if (availability) this.#availability.set(name, availability)
  }

  /** A pass can outlast `notReadyAfter`, so the steps of a sandbox that should be running count too. */
  recordStep(name: string, step: Step): void {
    const isLongCapture = 'occasion' in step && step.occasion === 'scheduled'
    if (isLongCapture || step.kind === 'agent.verify') this.#availability.delete(name)
    else if (INTERRUPTING_STEPS.includes(step.kind))
      this.#availability.set(name, { is: 'down', cause: 'InProgress', message: `"${titleOf(step)}" has not finished` })
  }

  changed(): void {
    this.#hasNews = true
  }

  /** Does nothing unless there is news, or a review is due. */
  tick(intent: DesiredSet, now: number): void {
    if (this.#hasNews || now >= this.#soakEnds || Math.abs(now - this.#reviewedAt) >= REVIEW_MS) {
      ;[this.#hasNews, this.#reviewedAt, this.#soakEnds] = [false, now, Infinity]
      this.#due.add('rollout')
    }
    this.#run('rollout', () => this.#advance(intent).finally(() => this.#due.add('alarms')))
    this.#run('alarms', async () => {
      if (!intent.alerts) return []
      for (const name of this.#availability.keys()) if (!this.#workers.has(name)) this.#availability.delete(name)
      const { deps } = this.#context
      const results = [
        await raiseHostAlarms(deps, intent.alerts),
        await raiseIncidentAlarms(deps, intent.alerts, this.#availability, GROUPING_MS),
      ]
      return distinct(results.flatMap((each) => (each.isErr() ? [each.error] : [])))
    })
  }

  settled(): Promise<unknown> {
    return Promise.allSettled(this.#inHand.values())
  }

  #run(topic: string, work: () => Promise<Problem[]>): void {
    if (this.#inHand.has(topic) || !this.#due.delete(topic)) return
    const running = work()
      .catch((error: unknown) => [unexpected(error)])
      .then((problems) => (this.#inHand.delete(topic), this.#report(topic, problems)))
    this.#inHand.set(topic, running)
  }

  async #advance({ resolvedSpecs, rollout: scope }: DesiredSet): Promise<Problem[]> {
    const all = [...resolvedSpecs.values()]
    const isKept = ({ desired }: ResolvedSpec): boolean => this.#workers.has(desired.name)
    const fleet = { selected: all.filter(isKept), others: all.filter((each) => !isKept(each)), rollout: scope }
    const standing = await stepRollout(this.#context, fleet, this.#passes)
    if (standing.isErr()) return [standing.error]

    const { rollout, members } = standing.value
    const now = this.#context.deps.clock.now()
    if (rollout?.soakEnds !== undefined && rollout.soakEnds > now) this.#soakEnds = rollout.soakEnds
    const due = new Set(duePasses(rollout, members, now))
    for (const { desired } of fleet.selected) {
      const worker = this.#workers.get(desired.name)
      // One that is at work brings news when it ends, and is woken then if it is still due.
      if (due.has(declaredName(desired)) && worker?.resting) worker.send('CHANGED')
    }
    return []
  }
}
