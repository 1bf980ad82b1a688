// An adopted sandbox that a spec names in `renamedFrom` becomes ours. Its original is stopped and copied, and never changed.
import { err, safeTry } from 'neverthrow'
import { requireKnown } from '../model/observation.ts'
import { isBroken, isReachable, phaseOf } from '../model/observed.ts'
import { problem, warning } from '../model/problem.ts'
import type { Step } from '../model/step.ts'
import { adoptable } from './adoption.ts'
import { type Context, propose, type ReconcilerResult, report } from './reconciler.ts'
import { copyLost } from './replace.ts'
import { confirmAbsent, describePhase, mayEnd } from './sandbox.ts'

const REASON = 'the old and the new agent must not run together'

/** The original was deleted after it had been copied, so the copy is all that is left. */
const isCopyAlone = ({ view }: Context): boolean => view.sandbox.is === 'absent' && view.record.carry !== undefined

/** Refuses a take-over that is not approved as a replacement is, or whose original cannot be stopped and read. */
export function approveTakeOver(context: Context): ReconcilerResult {
  const { target, view, mode } = context
  if (isCopyAlone(context))
    return view.carried ? confirmAbsent(view).map(() => ({ steps: [] })) : err(copyLost(target.desired.name))
  return safeTry(function* () {
    yield* adoptable(context)
    yield* mayEnd(view)
    const container = yield* requireKnown(view.container)
    if (!container) {
      const message =
        "a take-over reads the stopped original's files through the container engine, and none here has them"
      const next = 'Run this on the host of the container engine, or take a snapshot and use cloneFrom.'
      return err(problem('rescue.unavailable', message, next))
    }
    const isDown = (phaseOf(view) === 'Stopped' || isBroken(view)) && container.state !== 'running'
    if (!isDown && !isReachable(view))
      return err(problem('sandbox.busy', describePhase(view), 'Stop the sandbox with the tool that created it.'))
    if (mode.allowReplace || target.replace === 'auto') return propose()
    const message = `${target.desired.renameTo} takes over this adopted sandbox's data, which needs a new sandbox`
    const next = 'To stop this sandbox and start the new one from a copy of its data, add --allow-replace.'
    const blocked: Step = { kind: 'sandbox.stop', reason: REASON }
    return err({ ...(mode.dryRun ? warning : problem)('sandbox.needs-replace', message, next), blocked })
  })
}

/** Copies the original anew on every attempt, since it may have run since the last. */
export function copyOriginal(context: Context): ReconcilerResult {
  const { view } = context
  if (isCopyAlone(context)) return propose()
  return requireKnown(view.forwards).map((forwards) => ({
    steps: [
      ...(forwards?.ours ?? []).map(({ port }): Step => ({ kind: 'forward.stop', port, reason: REASON })),
      ...(isReachable(view) ? [{ kind: 'sandbox.stop', reason: REASON } as const] : []),
      { kind: 'workspace.save', revival: false, reason: 'the new sandbox starts from a copy' } as const,
    ],
    problems: [
      warning(
        'adopt.original',
        'the original stays, stopped, and is no longer managed',
        'Do not start it beside the new sandbox. Delete it with the tool that created it.',
      ),
    ],
  }))
}

/** Where the original has been started again, the new agent does not start for the first time, and later it is reported. */
export function originalStopped({ view: { originalRuns, record } }: Context): ReconcilerResult {
  if (!originalRuns || !record.original) return propose()
  const { name, place } = record.original
  const message = `${name}, which this sandbox was taken over from, runs again, and may use the same bot`
  const next = `Stop it with: openshell -g ${place.gateway} --workspace ${place.workspace} sandbox stop ${name}`
  return record.applied
    ? report(warning('adopt.original-runs', message, next))
    : err(problem('adopt.original-runs', message, next))
}

/** Undoes a take-over that has failed, or that the spec no longer asks for. The original must be there. */
export function cancelTakeOver({ view }: Context): ReconcilerResult {
  const { adopted, carry } = view.record
  const reason = 'the sandbox is not taken over'
  const steps: Step[] = carry ? [{ kind: 'workspace.discard', reason }] : []
  if (adopted?.stopped && phaseOf(view) === 'Stopped') steps.push({ kind: 'sandbox.start', reason })
  return propose(...steps)
}
