// A one-shot run under the Host's rollout: a pass over the whole fleet, and then the stages in turn.
import { duePasses } from '../../reconcilers/fleet/rollout.ts'
import { type Pass, underCurrentName } from '../../reconcilers/fleet/rollout-members.ts'
import { distinct, isError, problem, type Problem } from '../../reconcilers/model/problem.ts'
import { declaredName } from '../../reconcilers/model/rename.ts'
import { namesByStage, type Rollout } from '../../reconcilers/model/rollout.ts'
import type { Step } from '../../reconcilers/model/step.ts'
import type { Plan } from '../../reconcilers/planner/pipeline.ts'
import { titleOf } from '../../reconcilers/steps/rules.ts'
import { haltProblem, listOf } from '../../reconcilers/status/rollout.ts'
import { type ApplyResult, type ReconcileRequest, untouched } from './apply/reconcile.ts'
import type { RunContext } from './context.ts'
import { applyFleet, type FleetRun, planFleet, type SandboxPlan } from './fleet-run.ts'
import { passOf, previewRollout, stepRollout } from './rollout.ts'

/** How often a soaking stage is looked at, and so healed. */
const SOAK_PASS_MS = 30_000
const ABORT_CHECK_MS = 1000

export interface StagedRun {
  rollout?: Rollout
  /** They belong to no one sandbox. */
  problems: Problem[]
}

export interface StagedHooks {
  vet?: ReconcileRequest['vet']
  /** Called after each step of the rollout. */
  advanced?(): Promise<unknown>
}

const nameOf = ({ resolvedSpec }: SandboxPlan): string => declaredName(resolvedSpec.desired)

/** The stages that applying these plans would take, or the halt that prevents it. It writes nothing. */
export async function planStages({ deps }: RunContext, pass: FleetRun, planned: SandboxPlan[]): Promise<StagedRun> {
  if (!pass.rollout?.settings) return { problems: [] }
  const now = deps.clock.now()
  const passes = planned.map((each): [string, Pass] => {
    const { resolvedSpec, plan, view } = each
    const seen = passOf(resolvedSpec, untouched(plan, view), now)
    // What the plan is about to heal halts nothing yet.
    return [nameOf(each), plan.steps.length > 0 ? { ...seen, unready: undefined } : seen]
  })
  return previewRollout(deps, pass, new Map(passes)).match<StagedRun>(
    ({ rollout }) => ({
      rollout: rollout?.state === 'complete' ? undefined : rollout,
      problems: rollout?.halt && planned.some(({ plan }) => plan.deferred) ? [haltProblem(rollout.halt)] : [],
    }),
    (why) => ({ problems: [why] }),
  )
}

/** Applies the plans, and then each deferred change at its turn. It holds no lock while a stage soaks. */
export async function applyInStages(
  context: RunContext,
  pass: FleetRun,
  planned: SandboxPlan[],
  { vet, advanced }: StagedHooks = {},
): Promise<StagedRun & { outcomes: ApplyResult[] }> {
  const { clock } = context.deps
  const outcomes = new Map<string, ApplyResult>()
  const passes = new Map<string, Pass>()
  const deferred = new Map(planned.map((each) => [nameOf(each), each.plan.deferred]))
  const apply = async (run: FleetRun, some: SandboxPlan[], at: number, check?: StagedHooks['vet']): Promise<void> => {
    const results = await applyFleet(context, run, some, check)
    some.forEach((each, index) => {
      const [name, result] = [nameOf(each), results[index]]
      if (!result) return
      outcomes.set(name, merged(outcomes.get(name), result))
      if (pass.rollout?.settings) passes.set(name, passOf(each.resolvedSpec, result, at))
    })
  }
  const again = async (names: string[]): Promise<Problem | undefined> => {
    const at = clock.now()
    const records = await context.deps.store.registry.read()
    if (records.isErr()) return records.error
    const all = pass.selected.map((each) => underCurrentName(each, records.value))
    const run = { ...pass, selected: all }
    const selected = all.filter(({ desired }) => names.includes(declaredName(desired)))
    const others = [...pass.others, ...all.filter((each) => !selected.includes(each))]
    const plans = await planFleet(context, { ...pass, selected, others })
    if (plans.isErr()) return plans.error
    const isTurn = (each: SandboxPlan): boolean => passes.get(nameOf(each))?.deferred === true
    for (const each of plans.value) {
      const isUntouched = isTurn(each) && outcomes.get(nameOf(each))?.ran.length === 0
      announce(context, each.plan, isUntouched ? deferred.get(nameOf(each)) : [])
    }
    // Healing in a soak is no part of what was reviewed.
    await apply(run, plans.value, at, plans.value.some(isTurn) ? vet : undefined)
    return undefined
  }
  const end = (rollout: Rollout | undefined, ...problems: Problem[]): StagedRun & { outcomes: ApplyResult[] } => ({
    rollout,
    problems,
    outcomes: [...outcomes.values()],
  })

  await apply(pass, planned, clock.now(), vet)
  for (;;) {
    const standing = await stepRollout(context, pass, passes)
    if (standing.isErr()) return end(undefined, standing.error)
    const { rollout, members } = standing.value
    await advanced?.()
    const left = [...passes].flatMap(([name, { deferred }]) => (deferred ? name : []))
    if (left.length === 0) return end(rollout)
    if (rollout?.halt) return end(rollout, haltProblem(rollout.halt))
    if (context.signal?.aborted) return end(rollout, problem('run.interrupted', 'interrupted', 'Run again to finish.'))

    let due = duePasses(rollout, members, clock.now())
    if (due.length === 0) {
      if (rollout?.soakEnds === undefined) return end(rollout, unfinished(rollout, left))
      const until = Math.min(rollout.soakEnds, clock.now() + SOAK_PASS_MS)
      for (let ms = until - clock.now(); ms > 0 && !context.signal?.aborted; ms -= ABORT_CHECK_MS)
        await clock.sleep(Math.min(ms, ABORT_CHECK_MS))
      due = rollout.stages.at(-1)?.sandboxes.map(({ name }) => name) ?? []
    }
    const failure = context.signal?.aborted ? undefined : await again(due)
    if (failure) return end(rollout, failure)
  }
}

/** Reports a plan whose steps are not those that were shown for it. */
function announce({ reporter }: RunContext, plan: Plan, shown: Step[] = []): void {
  if (plan.steps.length > 0 && plan.steps.map(titleOf).join() !== shown.map(titleOf).join())
    reporter.replanned?.(plan, 'things changed since the plan was made')
}

function unfinished(rollout: Rollout | undefined, left: string[]): Problem {
  const changing = rollout?.stages.at(-1)?.sandboxes.filter(({ state }) => state === 'changing') ?? []
  const ahead = changing.length > 0 ? changing.map(({ name }) => name) : rollout && namesByStage(rollout)[0]
  const message = `the rollout has not come to ${listOf(left)}, since the change of ${listOf(ahead ?? [])} is unfinished`
  return problem('rollout.unfinished', message, 'Run again, with all of the sandboxes selected.')
}

/** A later pass has the last word on errors, unless a step failed in an earlier one. */
function merged(earlier: ApplyResult | undefined, later: ApplyResult): ApplyResult {
  if (!earlier) return later
  const hasFailed = earlier.ran.some(({ failed }) => failed)
  const kept = earlier.problems.filter((each) => hasFailed || !isError(each))
  return { ...later, ran: [...earlier.ran, ...later.ran], problems: distinct([...kept, ...later.problems]) }
}
