import { lastAppliedTarget } from '../../../reconcilers/planner/fallback.ts'
import { conditionsOf, urlsOf } from '../../../reconcilers/status/conditions.ts'
import type { ApplyResult } from '../../engine/apply/reconcile.ts'
import type { FullReport } from '../caller.ts'
import { ranAsJson, type StepDocument } from './steps.ts'

export interface ApplyDocument {
  steps: StepDocument[]
  sandboxes: { name: string; ready: boolean; ports: Record<string, number>; urls: Record<string, string> }[]
}

/** The steps that ran, the state in which they left each sandbox that still exists, and all problems. */
export function applyReport(outcomes: ApplyResult[]): FullReport<ApplyDocument> {
  const steps = outcomes.flatMap(({ name, ran }) => ran.map((each) => ranAsJson(name, each)))
  const sandboxes = outcomes.flatMap(({ name, view }) => {
    const target = view && lastAppliedTarget(view)
    return target
      ? [{ name, ready: conditionsOf(target, view)[0]?.status === 'True', ports: target.ports, urls: urlsOf(target) }]
      : []
  })
  return { json: { steps, sandboxes }, problems: outcomes.flatMap(({ problems }) => problems) }
}
