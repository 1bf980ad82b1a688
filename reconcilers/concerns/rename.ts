// `renamedFrom`. The sandbox is replaced under its old name up to the delete, and then its record takes the new one.
import { err } from 'neverthrow'
import { requireKnown } from '../model/observation.ts'
import type { ObservedState } from '../model/observed.ts'
import { problem } from '../model/problem.ts'
import { newNameOf } from '../model/rename.ts'
import type { Step } from '../model/step.ts'
import { type Context, propose, type Reconciler, type ReconcilerResult } from './reconciler.ts'

/** Refuses a rename unless the new name is free. */
export function freeName({ target, view }: Context): ReconcilerResult {
  const to = newNameOf(target)
  if (!to || !view.newNameHolder) return propose()
  return requireKnown(view.newNameHolder).andThen((holder) =>
    holder
      ? err(problem('rename.taken', `the name ${to} is taken by ${holder}`, 'Remove that, or choose another name.'))
      : propose(),
  )
}

/** Follows the delete of the old sandbox, or the copy of an adopted one. */
export function rename({ target, view }: Context): ReconcilerResult {
  const to = newNameOf(target)
  // A sandbox that is to start from a backup gets it under the old name, and is renamed afterwards.
  const isDue = view.record.adopted ?? (view.sandbox.is === 'absent' && !view.record.handover)
  if (!to || !isDue) return propose()
  return propose({ kind: 'rename.switch', to, reason: `the spec of ${to} says renamedFrom: ${target.desired.name}` })
}

/** The steps that clear away what a rename has left under the other name. One to `goingTo` is still under way. */
export function leftOfRename({ record: { lastName, nextName } }: ObservedState, goingTo?: string): Step[] {
  const steps: Step[] = []
  if (lastName) steps.push({ kind: 'rename.finish', from: lastName, reason: 'the sandbox was renamed' })
  if (nextName && nextName !== goingTo)
    steps.push({ kind: 'rename.cancel', to: nextName, reason: 'the sandbox keeps its name' })
  return steps
}

/**
 * The snapshots move `early` only where the plan needs them or ends soon. Otherwise the agent starts first, so that a
 * snapshot folder that cannot be written does not keep it down.
 */
export const tidyRename =
  (when: 'early' | 'late'): Reconciler =>
  ({ target, view, steps }) => {
    const { carry, restoring } = view.record
    const goingTo = steps.some(({ kind }) => kind === 'rename.switch') ? undefined : newNameOf(target)
    const cannotWait = goingTo || !target.running || restoring || (view.sandbox.is === 'absent' && !carry)
    return when === 'late' || cannotWait ? propose(...leftOfRename(view, goingTo)) : propose()
  }
