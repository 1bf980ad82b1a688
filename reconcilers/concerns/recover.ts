import { mayRevive } from '../compare/budget.ts'
import { isBrokenByHost } from '../compare/host-faults.ts'
import { ifPresent } from '../model/observation.ts'
import { awaitsWorkspace, isBroken, isOrphaned, stillServes } from '../model/observed.ts'
import { type Context, type ReconcilerResult, propose } from './reconciler.ts'
import { isDisposable } from './replace.ts'
import { describePhase, mayEnd } from './sandbox.ts'

/** Where a stop and a start can end an Error, they come first. They keep the sandbox, so they need no approval. */
export function recover(context: Context): ReconcilerResult {
  const { target, view, mode } = context
  const hasFailed = mode.recoveryFailed === true || mode.startRefusal !== undefined
  const possible = view.capabilities.recoversFromError && isBroken(view) && !isOrphaned(view) && !hasFailed
  const holdsData = view.record.sandbox?.id !== undefined && !awaitsWorkspace(view) && !isDisposable(context)
  const hostFault = isBrokenByHost(ifPresent(view.sandbox)) || undefined
  if (!possible || !holdsData || !(hostFault ?? mayRevive(view.record, view.now))) return propose()
  if (stillServes(view) && target.running && !mode.allowReplace) return propose()
  return mayEnd(view).andThen(() =>
    propose({ kind: 'sandbox.start', recover: true, hostFault, reason: describePhase(view) }),
  )
}
