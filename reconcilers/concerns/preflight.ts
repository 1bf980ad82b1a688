// Checks that keep a sandbox from being deleted for a spec that OpenShell would refuse.
import { err } from 'neverthrow'
import { problem, type Problem } from '../model/problem.ts'
import { propose, type Context, type ReconcilerResult } from './reconciler.ts'
import { replacementOf } from './replace.ts'

/** Refuses a spec whose policy OpenShell's own check has rejected. */
export function checkPolicyAccepted({ target, observed: { policyRejection } }: Context): ReconcilerResult {
  return policyRejection && !target.fallback ? err(policyRejection) : propose()
}

/** Runs after the image and the providers are in place, since the gateway's validation needs them. */
export function planCreateCheck(context: Context): ReconcilerResult {
  const { target, view, observed } = context
  const deletesSandbox = replacementOf(context) !== undefined || observed.record.adopted !== undefined
  if (!deletesSandbox || target.fallback || !view.capabilities.engine) return propose()
  if (target.desired.mounts) {
    return propose({
      kind: 'mounts.check',
      reason: 'the old sandbox is deleted only if the new one can have its mounts',
    })
  }
  const reason = 'the old sandbox is deleted only if the new one can be created'
  return view.capabilities.validatesCreate ? propose({ kind: 'create.check', reason }) : propose()
}

export const describeMissingCommand = (image: string): Problem =>
  problem(
    'openshell.rejected',
    `image ${image} has neither CMD nor ENTRYPOINT, and OpenShell cannot create a sandbox from such an image`,
    'Add a line such as CMD ["bash"] to its Dockerfile. The sandbox does not run that command.',
  )
