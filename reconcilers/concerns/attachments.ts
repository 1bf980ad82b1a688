// Attaches and detaches providers. The pipeline sets the policy between `attachBound` and `attach`: a provider's profile
// must agree with the live policy, and a policy's `credential_binding` needs its provider attached.
import { err } from 'neverthrow'
import { listBoundProviders } from '../compare/bindings.ts'
import { providersOf } from '../model/desired.ts'
import { ifPresent, requireKnown } from '../model/observation.ts'
import { problem } from '../model/problem.ts'
import type { Step } from '../model/step.ts'
import { type Context, propose, type ReconcilerResult } from './reconciler.ts'

/** Detaches only what a spec once attached: a provider that an operator added stays. */
export function detach({ target, view }: Context): ReconcilerResult {
  const owned = [...Object.keys(view.record.credentials), ...view.record.owned.providers]
  const declared = providersOf(target.desired)
  const bound = listBoundProviders(ifPresent(view.policy) ?? {})
  const reason = 'the spec no longer uses the provider'
  return requireKnown(view.attached).map((attached = []) => ({
    steps: attached
      .filter((provider) => owned.includes(provider) && !declared.includes(provider))
      .flatMap((provider): Step[] => [
        ...(bound.includes(provider) ? [{ kind: 'provider.unbind', provider, reason } as const] : []),
        { kind: 'provider.detach', provider, reason },
      ]),
  }))
}

function attachMissing({ view }: Context, providers: string[]): ReconcilerResult {
  const missing = providers.filter((provider) => !ifPresent(view.attached)?.includes(provider))
  return propose(
    ...missing.map((provider): Step => ({ kind: 'provider.attach', provider, reason: 'the spec uses the provider' })),
  )
}

/** Also refuses a binding to a provider that will not be attached, since OpenShell would reject the policy. */
export function attachBound(context: Context): ReconcilerResult {
  const { providers, policy } = context.target.desired
  const { attached, capabilities } = context.view
  const bound = listBoundProviders(policy)
  const available = [...providersOf(context.target.desired), ...(ifPresent(attached) ?? [])]
  const missing = bound.find((provider) => !available.includes(provider))
  if (missing && capabilities.isolates) {
    const message = `a network rule has a credential_binding to provider "${missing}", which is not in providers`
    return err(problem('provider.missing', message, `Add ${missing} to providers, or remove the rule.`))
  }
  return attachMissing(
    context,
    providers.filter((provider) => bound.includes(provider)),
  )
}

export const attach = (context: Context): ReconcilerResult =>
  attachMissing(context, providersOf(context.target.desired))
