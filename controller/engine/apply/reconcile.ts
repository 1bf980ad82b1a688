import { ok, okAsync, safeTry } from 'neverthrow'
import type { PlanFlags } from '../../../reconcilers/concerns/reconciler.ts'
import {
  classifyFailure,
  corruptBackup,
  failedBackup,
  getStartRefusal,
  isRecovery,
} from '../../../reconcilers/planner/failures.ts'
import type { Plan } from '../../../reconcilers/planner/pipeline.ts'
import { distinct, isError, problem, type Problem, warning } from '../../../reconcilers/model/problem.ts'
import { isRegistered } from '../../../reconcilers/model/record.ts'
import { titleOf } from '../../../reconcilers/steps/rules.ts'
import { IN_TRANSIT, phaseOf, type ObservedState } from '../../../reconcilers/model/observed.ts'
import type { AsyncResult } from '../../util/result.ts'
import { observe, observeOutside, refresh } from '../observe/observe.ts'
import type { SandboxRef, RunContext, StepResult } from '../context.ts'
import { checkInstallation } from '../../state/identity.ts'
import type { Release } from '../../state/lock.ts'
import { withoutFetched } from './effects/backups.ts'
import { execute } from './execute.ts'
import { rollBack } from './rollback.ts'

export interface ApplyResult {
  name: string
  ran: StepResult[]
  problems: Problem[]
  /** The last observation. Absent when the sandbox is gone, or our state could not be read. */
  view?: ObservedState
  /** The last plan, if it left no step to run. It says what is blocked or deferred. */
  plan?: Plan
  /** Its change waits for its turn in a rollout, whether or not the rest of the pass worked. */
  isDeferred?: boolean
}

/** The result of a plan that has no step to run. */
export const untouched = (plan: Plan, view?: ObservedState): ApplyResult => ({
  ...{ name: plan.name, ran: [], problems: plan.problems, view, plan },
  isDeferred: plan.deferred && true,
})

export interface ReconcileRequest {
  subject: SandboxRef
  mode: PlanFlags
  /** Plans from a view that was taken under the lock. `unbindable` are ports that turned out to be taken. */
  plan(view: ObservedState, mode: PlanFlags, unbindable: number[]): AsyncResult<Plan>
  /** The plan that the user was shown. */
  shown?: Plan
  /** Can refuse a plan before the first step has run. It is not asked about later plans. */
  vet?(plan: Plan): Plan
  /** Plans from the observations that need no exec. Its steps run first, and the ordinary plan deals with any failure. */
  urgent?(view: ObservedState): Plan
  /** Runs one plan, for work that is no state to converge on, such as taking a snapshot. */
  once?: boolean
  /** Goes on under the new name, once a plan has renamed the sandbox. */
  successor?: ReconcileRequest
}

const ROUNDS = 10
const TURN_WAIT_MS = 24 * 60 * 60_000
const SETTLE_MS = 20_000

/** Takes the sandbox's lock, observes and plans again, and applies until a plan has no steps. */
export async function reconcileSandbox(context: RunContext, request: ReconcileRequest): Promise<ApplyResult> {
  const turn: Release[] = []
  return underLock(context, request, turn).finally(() => turn.forEach((release) => release()))
}

async function underLock(context: RunContext, request: ReconcileRequest, turn: Release[]): Promise<ApplyResult> {
  const { subject, successor } = request
  const { name } = subject
  const ran: StepResult[] = []
  let isDeferred: boolean | undefined
  const noting: ReconcileRequest = {
    ...request,
    plan: (...given) => request.plan(...given).andTee(({ deferred }) => (isDeferred = deferred && true)),
  }
  const result = await context.deps.store.withSandbox(name, () =>
    withoutFetched(context.deps, name, rounds(context, noting, ran, turn)),
  )
  const { problems, view, plan, rest } = result.match<Ending>(
    (end) => end,
    (why) => ({ problems: [why] }),
  )
  const own = distinct(problems.map((each) => ({ ...each, sandbox: name })))
  if (!rest || !successor) return { name, ran, view, plan, isDeferred, problems: own }
  const shown = { ...rest, name: successor.subject.name }
  const next = await underLock(context, { ...successor, shown, mode: { ...request.mode, continued: true } }, turn)
  return { ...next, ran: [...ran, ...next.ran], problems: [...own, ...next.problems] }
}

/** `rest` is what is left of a plan that has renamed the sandbox. */
type Ending = Pick<ApplyResult, 'problems' | 'view' | 'plan'> & { rest?: Plan }

function rounds(
  context: RunContext,
  request: ReconcileRequest,
  ran: StepResult[],
  turn: Release[],
): AsyncResult<Ending> {
  const { subject } = request
  return safeTry<Ending, Problem>(async function* () {
    yield* checkInstallation(context.deps.store.disk, context.identity)
    const unbindable: number[] = []
    const warnings: Problem[] = []
    let { mode, shown } = request
    let why = 'things changed since the plan was made'
    if (request.urgent) {
      const outside = yield* observeOutside(context, subject)
      ran.push(...(await execute(context, subject, request.urgent(outside), outside, mode)).ran)
    }
    let view = yield* settled(context, subject)

    for (let round = 0; round < ROUNDS; round++) {
      const made = yield* request.plan(view, mode, unbindable)
      const plan = request.vet && ran.length === 0 ? request.vet(made) : made
      if (plan.steps.length === 0) {
        yield* tidy(context, subject.name, view, plan)
        return ok({ view, plan, problems: [...warnings, ...plan.problems] })
      }
      // Replacements take turns across the host, so that the first failure can halt the rest.
      const replaces = plan.steps.some((step) => step.kind === 'workspace.save' && !step.revival && !step.atStop)
      if (turn.length === 0 && replaces) {
        turn.push(yield* context.deps.store.disk.lock('replace', TURN_WAIT_MS))
        view = yield* settled(context, subject)
        continue
      }
      if (shown && outline(shown) !== outline(plan)) context.reporter.replanned?.(plan, why)
      warnings.push(...plan.problems.filter((each) => !isError(each)))

      const execution = await execute(context, subject, plan, view, mode)
      const { failure } = execution
      ran.push(...execution.ran)
      const failedSteps = ran.filter(({ failed }) => failed).map(({ step }) => step)
      if (failure && classifyFailure(failure, execution.view, failedSteps) === 'rollback') {
        const undone = yield* rollBack(context, subject, plan, { ...execution, failure })
        ran.push(...undone.ran)
        return ok({ view: undone.view, problems: [...plan.problems, ...undone.problems] })
      }
      if (!failure && plan.purpose === 'destroy' && !subject.desired) return ok({ problems: warnings })
      const rest = { ...plan, steps: plan.steps.slice(execution.ran.length) }
      if (!failure && execution.ran.at(-1)?.step.kind === 'rename.switch') return ok({ problems: warnings, rest })

      if (failure && isRecovery(failure.step) && !getStartRefusal(failure)) {
        const message = `a stop and a start did not end the sandbox's Error: ${failure.problem.message}`
        warnings.push(warning('sandbox.unrecovered', message))
      }
      if (failure?.problem.port) unbindable.push(failure.problem.port)
      if (!failure) yield* context.deps.store.of(subject.name).closeJournal()
      if (request.once && !failure && plan.purpose !== 'undo')
        return ok({ view: execution.view, problems: plan.problems })
      const whole = failure !== undefined || plan.purpose === 'destroy'
      view = yield* whole ? settled(context, subject) : refresh(context, subject, execution.view, ['files'])
      shown = rest
      why = failure?.problem.message ?? 'the last steps revealed more changes'
      const did = (kind: string): boolean => ran.some(({ step }) => step.kind === kind)
      mode = {
        ...mode,
        restart: mode.restart && !did('agent.stop'),
        restore: did('snapshot.restore') ? undefined : mode.restore,
        recoveryFailed: mode.recoveryFailed || isRecovery(failure?.step),
        startRefusal: mode.startRefusal ?? getStartRefusal(failure),
        backupFailed: mode.backupFailed ?? failedBackup(failure),
        corruptBackups: [mode.corruptBackups ?? [], corruptBackup(failure) ?? []].flat(),
        continued: !failure && execution.ran.length < plan.steps.length,
      }
    }
    return ok({
      view,
      problems: [problem('plan.unstable', `the sandbox did not converge in ${ROUNDS} plans: ${why}`, 'Run again.')],
    })
  })
}

const outline = ({ steps }: Plan): string =>
  steps.map((step) => (step.kind === 'agent.pace' ? '' : titleOf(step))).join()

/** Observes until the sandbox leaves a transitional phase, for a limited time: a killed run's call may still be in progress. */
function settled(context: RunContext, subject: SandboxRef): AsyncResult<ObservedState> {
  return safeTry(async function* () {
    for (let waited = 0; ; waited += 500) {
      const view = yield* observe(context, subject)
      const moving = IN_TRANSIT.filter((phase) => phase !== 'Provisioning' || view.journal)
      if (!moving.includes(`${phaseOf(view)}`) || waited >= SETTLE_MS || context.signal?.aborted) return ok(view)
      await context.deps.clock.sleep(500)
    }
  })
}

/** While the outcome of journalled work is unknown, its journal stays open. */
function tidy({ deps }: RunContext, name: string, view: ObservedState, plan: Plan): AsyncResult<void> {
  if (!isRegistered(view.record)) return okAsync()
  const files = deps.store.of(name)
  const open = plan.purpose !== 'converge' || view.sandbox.is === 'unknown' || !view.journal
  return (open ? okAsync() : files.closeJournal()).andThen(() => files.prune(view.record))
}
