import { ok, okAsync, type Result, ResultAsync } from 'neverthrow'
import type { PlanFlags } from '../../../reconcilers/concerns/reconciler.ts'
import { describePhase } from '../../../reconcilers/concerns/sandbox.ts'
import type { StepFailure } from '../../../reconcilers/planner/failures.ts'
import type { Plan } from '../../../reconcilers/planner/pipeline.ts'
import { problem, type Problem } from '../../../reconcilers/model/problem.ts'
import type { SandboxRecord } from '../../../reconcilers/model/record.ts'
import { ifPresent } from '../../../reconcilers/model/observation.ts'
import { impactOf, ruleOf, titleOf } from '../../../reconcilers/steps/rules.ts'
import type { Step, StepKind } from '../../../reconcilers/model/step.ts'
import type { ObservedState } from '../../../reconcilers/model/observed.ts'
import type { AsyncResult } from '../../util/result.ts'
import { refresh } from '../observe/observe.ts'
import type { SandboxRef, RunContext, StepResult } from '../context.ts'
import { recordEvent } from '../../state/events.ts'
import type { Effects, EffectContext } from './effect.ts'
import { agentEffects } from './effects/agent.ts'
import { backupEffects } from './effects/backups.ts'
import { bookkeepingEffects } from './effects/bookkeeping.ts'
import { credentialEffects } from './effects/credentials.ts'
import { dataEffects } from './effects/data.ts'
import { fileEffects } from './effects/files.ts'
import { handoverEffects } from './effects/handover.ts'
import { moveEffects } from './effects/moves.ts'
import { networkEffects } from './effects/network.ts'
import { preflightEffects } from './effects/preflight.ts'
import { sandboxEffects } from './effects/sandbox.ts'
import { givingWay } from './give-way.ts'
import { attributeFailure } from './host-failure.ts'

const effects: Effects<StepKind> = {
  ...bookkeepingEffects,
  ...sandboxEffects,
  ...preflightEffects,
  ...moveEffects,
  ...credentialEffects,
  ...networkEffects,
  ...fileEffects,
  ...agentEffects,
  ...dataEffects,
  ...backupEffects,
  ...handoverEffects,
}
const effectOf = <K extends StepKind>(step: Step<K>, io: EffectContext): AsyncResult<unknown> =>
  effects[step.kind](step, io)

export interface Execution {
  ran: StepResult[]
  view: ObservedState
  failure?: StepFailure
}

/** Runs a plan's steps in order, up to the first that fails or calls for a new plan. The caller holds the sandbox's lock. */
export async function execute(
  context: RunContext,
  subject: SandboxRef,
  plan: Plan,
  start: ObservedState,
  mode: PlanFlags,
): Promise<Execution> {
  const { name, target, steps, purpose } = plan
  const ran: StepResult[] = []
  let view = start
  for (const [at, step] of steps.entries()) {
    if (!target) break
    // A plan that has stopped an agent is finished despite an abort, so that the agent is left running.
    const mustFinish = mode.rollback || mode.continued || ran.some((each) => impactOf(each.step) === 'downtime')
    if (context.signal?.aborted && !mustFinish) {
      return {
        ran,
        view,
        failure: { at, step, problem: problem('run.interrupted', 'interrupted', 'Run again to finish.') },
      }
    }
    context.reporter.stepStarted?.(name, step)
    const notes: string[] = []
    const tell = (...said: string[]): void => void notes.push(...said)
    // An undo leaves the journal as it is: the failed step in it is what the undo derives from.
    const journalled = purpose === 'undo' ? okAsync() : context.deps.store.of(name).writeJournal({ purpose, steps, at })
    const result = await journalled.andThen(() => perform(context, subject, step, { target, view, mode, tell }))
    const reported = result.isErr() ? result.error : result.value.failure
    const failure = reported && (await attributeFailure(context.deps, name, { step, before: view, failure: reported }))
    if (result.isOk()) view = result.value.view
    const rollback = mode.rollback === true || purpose === 'undo'
    const done = { step, failed: failure !== undefined, rollback, notes }
    ran.push(done)
    context.reporter.stepEnded?.(name, done, failure)
    const event = {
      sandbox: name,
      kind: step.kind,
      message: titleOf(step),
      reason: step.reason,
      error: failure?.message,
      commit: target.commit,
      changes: step.changes,
    }
    await recordEvent(context.deps.store.disk, context.deps.clock.now(), {
      ...event,
      rollback: rollback || undefined,
    })
    if (failure) return { ran, view, failure: { at, step, problem: failure } }
    if (ruleOf(step).needsReplan?.(step, view, target, steps.slice(at + 1))) break
  }
  return { ran, view }
}

interface Performed {
  view: ObservedState
  failure?: Problem
}

/** Intent, effect, observation, result. An exit status of 0 is no proof, and a reported failure stays one. */
function perform(
  context: RunContext,
  subject: SandboxRef,
  step: Step,
  { view: earlier, ...rest }: Pick<EffectContext, 'target' | 'view' | 'mode' | 'tell'>,
): AsyncResult<Performed> {
  const { deps } = context
  const { name, secrets } = subject
  const { target } = rest
  const { recordIntent, recordResult, fail, done, touches } = ruleOf(step)
  const view = { ...earlier, now: deps.clock.now() }
  const record = (change: (record: SandboxRecord) => SandboxRecord): AsyncResult<unknown> =>
    deps.store.registry.update(name, (current) => change(current ?? view.record))

  const act = (): PromiseLike<Result<unknown, Problem>> => {
    const runtime = deps.runtime(step.place ?? view.record.place)
    const io = { ...context, ...rest, name, view, runtime, secrets, files: deps.store.of(name) }
    const canWait = step.kind === 'snapshot.create' && step.occasion === 'scheduled'
    return canWait ? givingWay(io, (watched) => effectOf(step, watched)) : effectOf(step, io)
  }
  const confirm = (effect: Result<unknown, Problem>): AsyncResult<Performed> => {
    // These leave no record of this name to observe.
    if (step.kind === 'record.remove' || step.kind === 'rename.switch') return effect.asyncMap(async () => ({ view }))
    // Which of our files count depends on the registry, so they are read once it has the step's result.
    const [before, later] = recordResult
      ? [touches.filter((scope) => scope !== 'files'), touches.filter((scope) => scope === 'files')]
      : [touches, []]
    return refresh(context, subject, view, before).andThen((after) => {
      if (effect.isErr()) return ok({ view: after, failure: effect.error })
      if (done && !done(step, after, target)) return ok({ view: after, failure: unconfirmed(step, after) })
      if (!recordResult) return ok({ view: after })
      return record((current) => recordResult(step, current, after, target))
        .andThen(() => refresh(context, subject, after, later))
        .andThen((recorded) => ok({ view: recorded }))
    })
  }
  const intended = recordIntent ? record((current) => recordIntent(step, current, view, target)) : okAsync()
  const noteFailure = (effect: Result<unknown, Problem>): AsyncResult<unknown> =>
    fail && effect.isErr() ? record((current) => fail(step, current, view, effect.error)).orElse(() => ok()) : okAsync()
  return intended
    .andThen(() => ResultAsync.fromSafePromise(act()))
    .andThrough(noteFailure)
    .andThen(confirm)
}

function unconfirmed(step: Step, view: ObservedState): Problem {
  const { sandbox, container, images, providers, attached, policy, inside, forwards } = view
  const doubt = [sandbox, inside, container, images, providers, attached, policy, forwards].find(
    (each) => each.is === 'unknown',
  )
  const lack =
    step.kind.startsWith('sandbox.') && ifPresent(sandbox)?.cause ? describePhase(view) : 'its result was not observed'
  const message = `"${titleOf(step)}" reported success, but ${doubt ? `cannot be confirmed: ${doubt.why.message}` : lack}`
  return problem('step.unconfirmed', message, doubt?.why.next)
}
