import type { Plan } from '../../../reconcilers/planner/pipeline.ts'
import { isError } from '../../../reconcilers/model/problem.ts'
import { impactOf, titleOf } from '../../../reconcilers/steps/rules.ts'
import type { Change, Step } from '../../../reconcilers/model/step.ts'
import type { Rollout } from '../../../reconcilers/model/rollout.ts'
import { stageFinder } from '../../operations/documents/steps.ts'
import { renderStages } from './rollout.ts'
import { type Colors, oneLine, plural } from './terminal.ts'

const MAX_CHANGES = 20
const MAX_VALUE = 120

const allSteps = ({ steps, deferred = [] }: Plan): Step[] => [...steps, ...deferred]

function actionOf(plan: Plan): 'create' | 'update' | 'replace' | 'destroy' | undefined {
  const [steps, purpose] = [allSteps(plan), plan.purpose]
  if (steps.length === 0) return undefined
  if (purpose === 'destroy') return 'destroy'
  if (steps.some((step) => step.kind === 'sandbox.delete' && !step.empty)) return 'replace'
  return steps.some(({ kind }) => kind === 'sandbox.create') ? 'create' : 'update'
}

export const hasChanges = (plan: Plan): boolean => allSteps(plan).length > 0 || plan.blocked !== undefined

export const renderPlan = (plans: Plan[], colors: Colors, rollout?: Rollout): string =>
  [renderChanges(plans, colors, rollout), colors.bold(summaryOf(plans, rollout))].filter(Boolean).join('\n\n')

export function renderChanges(plans: Plan[], colors: Colors, rollout?: Rollout): string {
  const stageOf = stageFinder(rollout)
  const turnOf = (plan: Plan): string =>
    rollout?.halt ? 'once the rollout resumes' : `in stage ${stageOf(plan) ?? '?'} of the rollout`
  const sandboxes = plans.filter(hasChanges).map((plan) => renderSandbox(plan, colors, turnOf(plan)))
  return [...sandboxes, ...(rollout ? [renderStages(rollout)] : [])].join('\n\n')
}

/** `turn` says when the deferred steps run. */
export function renderSandbox(plan: Plan, colors: Colors, turn = 'at its turn in the rollout'): string {
  const heads = {
    create: colors.green('+'),
    update: colors.yellow('~'),
    replace: colors.red('-/+'),
    destroy: colors.red('-'),
    blocked: colors.red('!'),
  }
  const action = plan.blocked ? 'blocked' : (actionOf(plan) ?? 'update')
  return [
    `${heads[action]} ${colors.bold(plan.name)} (${action})`,
    ...(plan.blocked ? [renderStep(plan.blocked, colors, true)] : []),
    ...plan.steps.map((step) => renderStep(step, colors)),
    ...(plan.deferred ? [`  ${turn}:`, ...plan.deferred.map((step) => renderStep(step, colors))] : []),
  ].join('\n')
}

function renderStep(step: Step, colors: Colors, blocked = false): string {
  const impact = impactOf(step)
  const title = oneLine(titleOf(step))
  let text = `    ${impact === 'bookkeeping' ? colors.dim(title) : title}${colors.dim(`: ${oneLine(step.reason)}`)}`
  if (impact === 'downtime') text += ` ${colors.yellow('[downtime]')}`
  if (impact === 'destructive') text += ` ${colors.red('[data risk]')}`
  if (blocked) text += ` ${colors.red('[blocked]')}`
  const { changes = [] } = step
  for (const change of changes.slice(0, MAX_CHANGES)) text += `\n        ${renderChange(change, colors)}`
  const more = changes.length - MAX_CHANGES
  return more > 0 ? `${text}\n        ... and ${more} more (-o json lists all)` : text
}

export function renderChange({ what, before, after }: Change, colors: Colors): string {
  const show = (value = ''): string => oneLine(value.length > MAX_VALUE ? `${value.slice(0, MAX_VALUE)}...` : value)
  if (before === undefined) return `${colors.green('+')} ${show(what)}: ${show(after)}`
  if (after === undefined) return `${colors.red('-')} ${show(what)}: ${show(before)}`
  return `${colors.yellow('~')} ${show(what)}: ${show(before)} -> ${show(after)}`
}

export function summaryOf(all: Plan[], rollout?: Rollout): string {
  const plans = all.map((plan) => {
    if (!plan.deferred) return plan
    const counted = rollout?.halt ? { blocked: plan.blocked ?? plan.deferred[0] } : { steps: allSteps(plan) }
    return { ...plan, ...counted, deferred: undefined }
  })
  const count = (test: (plan: Plan) => unknown): number => plans.filter(test).length
  const stuck = count(({ problems, blocked }) => blocked ?? problems.some(isError))
  const steps = plans.flatMap((plan) => plan.steps)
  if (steps.length + stuck === 0) return `No changes. ${plural(plans.length, 'sandbox', 'sandboxes')} checked.`

  const risky = (impact: string): number => count((plan) => plan.steps.some((step) => impactOf(step) === impact))
  const parts = (counts: [number, string][]): string =>
    counts.flatMap(([n, label]) => (n > 0 ? `${n} ${label}` : [])).join(', ')
  const sandboxes = parts([
    ...(['create', 'update', 'replace', 'destroy'] as const).map((action): [number, string] => [
      count((plan) => actionOf(plan) === action),
      `to ${action}`,
    ]),
    [stuck, 'held up'],
    [count((plan) => !hasChanges(plan) && !plan.problems.some(isError)), 'unchanged'],
  ])
  const risks = parts([
    [risky('downtime'), 'with downtime'],
    [risky('destructive'), 'with data at risk'],
  ])
  return `Plan: ${sandboxes}. ${plural(steps.length, 'step')}${risks && `; sandboxes: ${risks}`}.`
}
