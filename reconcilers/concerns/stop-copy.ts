// Many hosts prune exited containers, so a stopped sandbox has a copy of its workspace in the state directory.
import { ifPresent } from '../model/observation.ts'
import { hasIdleStopCopy, hasUnknownCopy, isReady, type ObservedState } from '../model/observed.ts'
import { warning } from '../model/problem.ts'
import { type Context, isPlanned, propose, type ReconcilerResult, report } from './reconciler.ts'
import { getStopReason, stopProcesses } from './sandbox.ts'

/** Stops the agent of a sandbox that is about to be stopped, and copies its workspace. */
export function saveStopCopy(context: Context): ReconcilerResult {
  const { target, view } = context
  const isStopping = !target.running && isReady(view) && view.capabilities.isolates
  // During a handover, the backup is the copy.
  if (!isStopping || view.record.handover || !mayOverwriteCopy(view)) return propose()
  if (view.inside.is === 'unknown') {
    const message = `the sandbox is stopped without a copy of its workspace: ${view.inside.why.message}`
    return report(warning('stop.no-copy', message, 'Do not prune its container.'))
  }
  const reason = getStopReason(target)
  return propose(
    ...(isPlanned(context, 'agent.stop') ? [] : stopProcesses(view, reason)),
    ...(ifPresent(view.inside)?.stray ? [{ kind: 'agent.evict', reason } as const] : []),
    {
      kind: 'workspace.save',
      revival: false,
      atStop: true,
      reason: 'the container of a stopped sandbox can be pruned',
    },
  )
}

/** False while the state directory holds a copy that a rollback, or the user, may still need. */
function mayOverwriteCopy(view: ObservedState): boolean {
  const { carry, starts, applied, target } = view.record
  if (!carry) return !hasUnknownCopy(view)
  if (!carry.into) return carry.from === ifPresent(view.sandbox)?.id
  const { at, served } = carry.into
  return served ? applied?.revision === target : carry.atStop === true && starts.every((start) => start < at)
}

/** Deletes the copy once the sandbox runs again, before its agent makes the copy stale. */
export function discardStopCopy({ target, view }: Context): ReconcilerResult {
  return target.running && isReady(view) && hasIdleStopCopy(view)
    ? propose({ kind: 'workspace.discard', reason: 'the sandbox runs again, and has its data' })
    : propose()
}
