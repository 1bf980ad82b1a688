import { err } from 'neverthrow'
import { problem, warning } from '../model/problem.ts'
import { ifPresent } from '../model/observation.ts'
import { restartReasons } from './agent.ts'
import { configuration, dotenv } from './files.ts'
import { isPlanned, propose, report, type Context, type ReconcilerResult } from './reconciler.ts'

/** Repairs files that another user owns in the agent's home, and before a launch also their modes. */
export function layout(context: Context): ReconcilerResult {
  const { view } = context
  const inside = ifPresent(view.inside)
  if (!inside || view.record.stalled) return propose()
  const launching = restartReasons(context).some(({ process }) => process === 'api')
  if (launching && inside.stray && inside.stray.uid !== inside.uid) {
    return propose({ kind: 'layout.repair', reason: `the agent ran as uid ${inside.stray.uid}` })
  }
  if (!inside.misowned || !(launching || inside.misowned.foreign)) return propose()
  const { count, example, foreign } = inside.misowned
  const reason = `${example}${count > 1 ? ` and ${count - 1} more are` : ' is'} inaccessible to the agent`
  if (view.root || !foreign) return propose({ kind: 'layout.repair', reason })
  return report(warning('layout.no-root', `${reason}, and repairs as root are unavailable`))
}

/** The state of the read-only configuration after the steps so far. */
function shieldOf(context: Context): 'on' | 'partial' | undefined {
  const { inside, revisions } = context.view
  if (isPlanned(context, 'config.unlock') || isPlanned(context, 'sandbox.create')) return undefined
  return inside.is === 'present'
    ? inside.value.shield
    : revisions.applied?.readOnlyConfig && hasRoot(context)
      ? 'on'
      : undefined
}

/** Until the sandbox runs, only the runtime's capability is known. */
const hasRoot = ({ view }: Context): boolean => (view.inside.is === 'present' ? view.root : view.capabilities.root)

export function unlockConfig(context: Context): ReconcilerResult {
  const { readOnlyConfig } = context.target.desired
  const writes = [configuration, dotenv].some((concern) => concern(context).unwrapOr(undefined)?.steps.length)
  if (!shieldOf(context) || (readOnlyConfig && !writes)) return propose()
  if (hasRoot(context))
    return propose({
      kind: 'config.unlock',
      reason: readOnlyConfig ? 'the configuration is about to change' : 'readOnlyConfig is no longer set',
    })
  const message = 'the configuration is read-only, and cannot be changed without root access to the container'
  return err(problem('config.no-root', message, 'Reconcile on a host that can reach the container engine.'))
}

const UNAVAILABLE = 'readOnlyConfig is unavailable, since this runtime gives no root access to the sandbox'

/** Refuses to create a sandbox where `readOnlyConfig` is unavailable, except from a spec that has worked before. */
export function lockable(context: Context): ReconcilerResult {
  const { target, view } = context
  const { isolates, root } = view.capabilities
  const creates = isPlanned(context, 'sandbox.create') && !target.fallback
  return target.desired.readOnlyConfig && creates && isolates && !root
    ? err(problem('config.no-root', UNAVAILABLE, 'Remove readOnlyConfig from the spec.'))
    : propose()
}

export const lockConfig = (context: Context): ReconcilerResult => lockable(context).andThen(() => lock(context))

function lock(context: Context): ReconcilerResult {
  const state = shieldOf(context)
  if (!context.target.desired.readOnlyConfig || state === 'on') return propose()
  if (hasRoot(context))
    return propose({
      kind: 'config.lock',
      reason: state ? 'the configuration is only partly read-only' : 'the spec says readOnlyConfig',
    })
  // Only warn on a runtime without isolation.
  const say = context.view.capabilities.isolates ? problem : warning
  return report(say('config.no-root', UNAVAILABLE))
}
