import type { Target } from '../model/desired.ts'
import type { ObservedState } from '../model/observed.ts'
import { agentRules } from './agent.ts'
import { backupRules } from './backups.ts'
import { bookkeepingRules } from './bookkeeping.ts'
import { credentialRules } from './credentials.ts'
import { fileRules } from './files.ts'
import { handoverRules } from './handover.ts'
import { moveRules, ruleAt } from './moves.ts'
import { preflightRules } from './preflight.ts'
import { networkRules } from './network.ts'
import { sandboxRules } from './sandbox.ts'
import type { Step, StepKind } from '../model/step.ts'
import type { Rules, StepRule } from './rule.ts'
import { dataRules } from './data.ts'

const rules: Rules<StepKind> = {
  ...bookkeepingRules,
  ...sandboxRules,
  ...moveRules,
  ...preflightRules,
  ...credentialRules,
  ...networkRules,
  ...fileRules,
  ...agentRules,
  ...dataRules,
  ...backupRules,
  ...handoverRules,
}

export const ruleOf = <K extends StepKind>(step: Step<K>): StepRule<K> =>
  step.place ? ruleAt(rules[step.kind], step.place) : rules[step.kind]
export const isStepKind = (kind: string): kind is StepKind => Object.hasOwn(rules, kind)
export const titleOf = (step: Step): string => ruleOf(step).title(step)
export const impactOf = (step: Step): string | undefined => ruleOf(step).impact?.(step)

/** Mutates `view`, including its record, into the state expected after `step` succeeds. Runs no effect. */
export function advance(view: ObservedState, step: Step, target: Target): void {
  const { recordIntent, predict, recordResult } = ruleOf(step)
  if (recordIntent) view.record = recordIntent(step, view.record, view, target)
  if (predict) Object.assign(view, predict(step, view, target))
  if (recordResult) view.record = recordResult(step, view.record, view, target)
}
