// The first half of a replacement, for a gateway that is to be upgraded: the next reconcile does the second.
import { err } from 'neverthrow'
import { ownership } from '../concerns/identity.ts'
import { type Context, propose, type ReconcilerResult } from '../concerns/reconciler.ts'
import { carryOut, copyLost, MOVE_THE_COPY, unknownCopyProblem } from '../concerns/replace.ts'
import { phase } from '../concerns/sandbox.ts'
import { awaitsWorkspace, hasUnknownCopy, type ObservedState } from '../model/observed.ts'
import { problem } from '../model/problem.ts'
import { lastAppliedTarget } from './fallback.ts'
import { emptyPlan, finish, type Plan, runReconcilers } from './pipeline.ts'
import { planRecovery } from './recovery.ts'

/** Plans the delete of a sandbox whose workspace, ports and key stay in the state folder. */
export function planEvacuation(name: string, view: ObservedState): Plan {
  const stored = lastAppliedTarget(view)
  if (!stored) return emptyPlan(name)
  if (view.record.adopted) {
    const next = 'Take the sandbox over with renamedFrom first.'
    return emptyPlan(name, problem('adopt.supervised', 'the sandbox is adopted, so it is never deleted', next))
  }
  // A sandbox that should not run is copied in the same way, also where it is in Error.
  const target = { ...stored, running: true }
  return (
    planRecovery(name, view) ??
    runReconcilers(target, view, {}, [ownership, phase, evacuation]).match(
      (planned) => finish(name, { ...planned, target: stored }),
      ({ blocked, stall, ...refusal }) => emptyPlan(name, refusal),
    )
  )
}

function evacuation({ target, view }: Context): ReconcilerResult {
  if (view.sandbox.is === 'absent') return propose()
  if (hasUnknownCopy(view)) return err(unknownCopyProblem(target.desired.name, MOVE_THE_COPY))
  const disposable = awaitsWorkspace(view)
  if (disposable && !view.carried) return err(copyLost(target.desired.name))
  return carryOut(view, { reason: 'you asked for it', changes: [], revival: false, disposable })
}
