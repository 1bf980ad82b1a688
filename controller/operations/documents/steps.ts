import type { Change, Step } from '../../../reconcilers/model/step.ts'
import { namesByStage, type Rollout } from '../../../reconcilers/model/rollout.ts'
import type { Plan } from '../../../reconcilers/planner/pipeline.ts'
import { impactOf, titleOf } from '../../../reconcilers/steps/rules.ts'
import type { StepResult } from '../../engine/context.ts'
import { rolloutStatus, type RolloutStatus } from '../sync.ts'

export interface StepDocument {
  sandbox: string
  kind: Step['kind']
  title: string
  reason: string
  destructive: boolean
  downtime: boolean
  port?: number
  process?: string
  changes: Change[]
  /** The step is needed, but not permitted. */
  blocked?: boolean
  /** The stage of the rollout that the step waits for, from 1. */
  stage?: number
  /** This field and the next two are set on steps that ran. */
  status?: 'done' | 'failed'
  rollback?: boolean
  notes?: string[]
}

export interface PlanDocument {
  steps: StepDocument[]
  /** Present if steps wait for their turn in a rollout. */
  rollout?: RolloutStatus
}

/** One step, without a result. */
export function stepAsJson(sandbox: string, step: Step): StepDocument {
  const { kind, reason, changes = [] } = step
  const impact = impactOf(step)
  const facts = { ...('port' in step && { port: step.port }), ...('process' in step && { process: step.process }) }
  return {
    sandbox,
    kind,
    title: titleOf(step),
    reason,
    destructive: impact === 'destructive',
    downtime: impact === 'downtime',
    ...facts,
    changes,
  }
}

/** The step that a plan needs and may not run, if there is one. */
export const blockedAsJson = ({ name, blocked }: Plan): StepDocument[] =>
  blocked ? [{ ...stepAsJson(name, blocked), blocked: true }] : []

/** All steps of the plans, in order. Those that a halted rollout holds back are blocked. */
export function planAsJson(plans: Plan[], rollout?: Rollout): StepDocument[] {
  const stageOf = stageFinder(rollout)
  return plans.flatMap((plan) => [
    ...blockedAsJson(plan),
    ...plan.steps.map((step) => stepAsJson(plan.name, step)),
    ...(plan.deferred ?? []).map((step) => ({
      ...stepAsJson(plan.name, step),
      stage: stageOf(plan),
      ...(rollout?.halt && { blocked: true }),
    })),
  ])
}

export const planDocument = (plans: Plan[], rollout?: Rollout): PlanDocument => ({
  steps: planAsJson(plans, rollout),
  ...(rollout && { rollout: rolloutStatus(rollout) }),
})

/** Gives the number of a plan's stage, from 1. */
export function stageFinder(rollout?: Rollout): (plan: Plan) => number | undefined {
  const stages = rollout ? namesByStage(rollout) : []
  const numbers = new Map(stages.flatMap((names, index) => names.map((name) => [name, index + 1] as const)))
  const newName = ({ deferred = [] }: Plan): string | undefined =>
    deferred.find((step) => step.kind === 'rename.switch')?.to
  return (plan) => numbers.get(newName(plan) ?? plan.name)
}

/** One step that ran, with its result. */
export const ranAsJson = (sandbox: string, { step, failed, rollback, notes }: StepResult): StepDocument => ({
  ...stepAsJson(sandbox, step),
  status: failed ? 'failed' : 'done',
  rollback,
  notes,
})
