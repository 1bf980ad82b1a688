import { err, ok, Result, safeTry } from 'neverthrow'
import { removalsElsewhere } from '../concerns/move.ts'
import { leftOfRename } from '../concerns/rename.ts'
import { MOVE_THE_COPY, unknownCopyProblem } from '../concerns/replace.ts'
import { confirmAbsent, mayDelete, stopProcesses, unknownPhase } from '../concerns/sandbox.ts'
import { snapshotSteps } from '../concerns/snapshots.ts'
import { lastAppliedTarget } from './fallback.ts'
import type { Plan } from './pipeline.ts'
import { problem, type Problem } from '../model/problem.ts'
import { requireKnown, ifPresent } from '../model/observation.ts'
import type { Step } from '../model/step.ts'
import { awaitsWorkspace, hasReturned, hasUnknownCopy, isKnownPhase, type ObservedState } from '../model/observed.ts'

export interface DestroyOptions {
  reason: string
  /** Take a final snapshot first. */
  snapshot: boolean
}

/** Plans a sandbox's removal. If that is unsafe or not allowed, the plan has no steps, and its problem says why. */
export function planDestroy(name: string, view: ObservedState, options: DestroyOptions): Plan {
  const plan = { name, purpose: 'destroy' as const, target: lastAppliedTarget(view) }
  return stepsOf(name, view, options).match<Plan>(
    (steps) => ({ ...plan, steps, problems: [] }),
    (refusal) => ({ ...plan, steps: [], problems: [{ ...refusal, sandbox: name }] }),
  )
}

/** Ports are freed last, once the deletion is confirmed. A sandbox that took our name is left alone. */
function stepsOf(name: string, view: ObservedState, { reason, snapshot }: DestroyOptions): Result<Step[], Problem> {
  return safeTry(function* () {
    // Once the delete may have begun, the final snapshot is the truth, and what is left is not saved again.
    const begun = view.record.deleting?.final === true
    if (snapshot && hasUnknownCopy(view)) return err(unknownCopyProblem(name, MOVE_THE_COPY))
    if (view.record.protect && !begun) {
      return err(
        problem('sandbox.protected', 'the sandbox is protected', 'Apply its spec with "protect: false" first.'),
      )
    }
    const elsewhere = (yield* Result.combine(removalsElsewhere(view, reason))).flat()
    if (view.record.adopted) {
      // After a take-over that was cut short, the copy can have outlived its original.
      const isLastCopy = snapshot && awaitsWorkspace(view)
      return ok<Step[]>([
        ...leftOfRename(view),
        ...(isLastCopy ? yield* snapshotSteps(view, 'final', 'the data must outlive the sandbox') : []),
        ...elsewhere,
        { kind: 'record.remove', reason: 'the sandbox was adopted, so it and its forwards stay' },
      ])
    }
    const sandbox = yield* requireKnown(view.sandbox)
    const ours = sandbox?.owner === 'us'
    yield* ours ? mayDelete(view) : confirmAbsent(view)
    const providers = Object.keys(view.record.credentials)
    if (providers.length > 0) yield* requireKnown(view.providers)
    const empty = view.record.sandbox?.id === undefined && !hasReturned(view)

    const holdsData = !begun && ((ours && !empty) || view.record.carry !== undefined)
    const next = 'To give up its data, add --no-snapshot to destroy.'
    if (snapshot && ours && !isKnownPhase(sandbox.phase)) return err({ ...unknownPhase(view), next })
    const saving =
      snapshot && holdsData
        ? yield* snapshotSteps(view, 'final', 'the data must outlive the sandbox').mapErr((why) => ({ ...why, next }))
        : []

    return ok([
      ...leftOfRename(view),
      ...saving.filter(({ kind }) => kind !== 'sandbox.stop'),
      // A delete that fails must not leave the agent learning what no snapshot will hold.
      ...(saving.length > 0 ? stopProcesses(view, reason) : []),
      ...(ifPresent(view.forwards)?.ours ?? []).map(({ port }): Step => ({ kind: 'forward.stop', port, reason })),
      ...(ours ? [{ kind: 'sandbox.delete', empty, final: true, reason } as const] : []),
      ...providers.map((provider): Step => ({ kind: 'credential.remove', provider, reason })),
      ...elsewhere,
      { kind: 'record.remove', reason } as const,
    ])
  })
}
