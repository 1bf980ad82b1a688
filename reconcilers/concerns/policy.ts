import { err } from 'neverthrow'
import { diff } from '../compare/changes.ts'
import { resolvePolicy } from '../compare/plaintext.ts'
import { hostsOf, presetHosts, sameNetwork } from '../compare/policy.ts'
import { ifPresent, requireKnown } from '../model/observation.ts'
import { problem } from '../model/problem.ts'
import { getOwn } from '../model/values.ts'
import { isPlanned, propose, report, type Context, type ReconcilerResult } from './reconciler.ts'

export function policy(context: Context): ReconcilerResult {
  const { target, view, observed, mode } = context
  // A gateway-wide policy blocks the sandbox's own. Report it without refusing, so that the agent is still healed.
  if (view.policy.is === 'unknown' && view.policy.why.code === 'policy.global') {
    return mode.rollback ? propose() : report(view.policy.why)
  }
  const wanted = resolvePolicy(target.desired, view.capabilities)
  return requireKnown(view.policy).andThen((live = {}) => {
    if (sameNetwork(live, wanted)) return checkPolicyLoaded(context)
    const ofPresets = presetHosts(wanted)
    const changes = diff(Object.fromEntries(hostsOf(live)), Object.fromEntries(hostsOf(wanted))).map(
      ({ what, before, after }) => ({
        what,
        before: before && 'allowed',
        after: after && allowed(getOwn(ofPresets, what), before !== undefined),
      }),
    )
    const { applied, target: accepted } = view.revisions
    const original = ifPresent(observed.policy) ?? live
    const edited = [applied, accepted]
      .flatMap((revision) => (revision ? [revision.policy, resolvePolicy(revision, view.capabilities)] : []))
      .every((stored) => !sameNetwork(original, stored))
    const reason = edited ? 'the live policy was edited by hand' : 'the network rules changed'
    return propose({ kind: 'policy.set', reason, changes })
  })
}

/** A new spec whose policy does not load is refused, so the last working policy is set again. */
function checkPolicyLoaded(context: Context): ReconcilerResult {
  const { target, observed } = context
  const { policyLoadError, record } = observed
  if (!policyLoadError || isPlanned(context, 'sandbox.create') || isPlanned(context, 'policy.set')) return propose()
  const error = problem(
    'policy.not-loaded',
    `the sandbox has not loaded its policy, so OpenShell may block all of its requests: ${policyLoadError}`,
    `Fix the policy or the providers. "openshell policy list ${target.desired.name}" shows each revision's status.`,
  )
  return target.fallback || target.revision === record.applied?.revision ? report(error) : err(error)
}

const allowed = (byPreset: string | undefined, wasAllowed: boolean): string =>
  byPreset ?? (wasAllowed ? 'allowed with other rules' : 'allowed')
