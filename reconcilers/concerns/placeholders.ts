import { supportsStablePlaceholder } from '../compare/profiles.ts'
import { getOwn } from '../model/values.ts'
import { ifPresent } from '../model/observation.ts'
import type { Step } from '../model/step.ts'
import { restartReasons } from './agent.ts'
import { type Context, propose, type ReconcilerResult } from './reconciler.ts'

/**
 * Switches existing providers to stable placeholders. That revokes the placeholders in use, so it happens while all
 * processes are stopped for a requested restart. It never delays healing or a rollback.
 */
export function stabilizePlaceholders(context: Context): ReconcilerResult {
  const { target, view, mode } = context
  const inside = ifPresent(view.inside)
  const isRequested = (mode.restart || target.revision !== view.record.applied?.revision) && !mode.rollback
  if (!view.capabilities.stablePlaceholders || !inside || !isRequested || view.record.stalled) return propose()

  const { applied } = view.revisions
  const unstable = target.desired.credentials.filter(
    ({ provider, variable, placement }) =>
      supportsStablePlaceholder({ placement }) &&
      applied?.credentials.some((each) => each.provider === provider) &&
      inside.placeholders.includes(variable) &&
      !getOwn(inside.stablePlaceholders, variable),
  )
  const restartCount = restartReasons(context).filter(({ heal }) => !heal).length
  if (unstable.length === 0 || restartCount < Object.keys(target.ports).length) return propose()
  const reason = 'the placeholder becomes stable, so that a rotation does not change it'
  return propose(
    ...unstable.map(({ provider, variable }): Step => ({
      kind: 'credential.describe',
      provider,
      variable,
      stable: true,
      reason,
    })),
    { kind: 'credentials.await', reason: 'the old placeholders are revoked' },
  )
}
