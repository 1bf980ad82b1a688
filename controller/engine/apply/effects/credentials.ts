import { err, errAsync, ok, okAsync } from 'neverthrow'
import { removeBoundEndpoints } from '../../../../reconcilers/compare/bindings.ts'
import { problem } from '../../../../reconcilers/model/problem.ts'
import type { KindsOf } from '../../../../reconcilers/model/step.ts'
import type { AsyncResult } from '../../../util/result.ts'
import { credentialQuery } from '../../guest-requests.ts'
import { type Effects, type EffectContext, poll } from '../effect.ts'

export const credentialEffects: Effects<KindsOf<'credential' | 'provider' | 'credentials'>> = {
  'credential.put': ({ provider, digest }, { runtime, target, secrets }) => {
    const credential = target.desired.credentials.find((each) => each.provider === provider)
    const value = secrets.get(digest)
    return credential && value !== undefined
      ? runtime.putCredential(credential, value)
      : errAsync(problem('secret.needed', `the secret is unset, empty or unreadable for provider ${provider}`))
  },
  'credential.describe': ({ provider, stable }, { runtime, target }) => {
    const credential = target.desired.credentials.find((each) => each.provider === provider)
    return credential ? runtime.describeCredential(credential, stable) : okAsync()
  },
  'credential.remove': ({ provider }, { runtime }) => runtime.removeCredential(provider),
  'credential.reclaim': ({ provider }, { runtime }) =>
    runtime
      .removeCredential(provider)
      .mapErr((why) =>
        /is attached to sandbox/.test(why.message)
          ? problem('provider.foreign', why.message, 'Detach the provider from that sandbox, and run again.')
          : why,
      ),
  'provider.unbind': ({ provider }, { runtime, name }) =>
    runtime.policy(name).andThen((live) => runtime.setPolicy(name, removeBoundEndpoints(live, provider))),
  'provider.attach': ({ provider }, { runtime, name }) => runtime.attach(name, provider),
  'provider.detach': ({ provider }, { runtime, name }) => runtime.detach(name, provider),
  'credentials.await': (_, io) => awaitPlaceholders(io),
}

/**
 * A new placeholder alone proves nothing, since OpenShell renews all of a workspace's whenever any profile in it
 * changes. So the runtime's whole delay must pass as well. Changes that cancel out leave the placeholders as they were.
 */
function awaitPlaceholders({
  runtime,
  name,
  target,
  view,
  identity,
  deps: { clock },
}: EffectContext): AsyncResult<void> {
  const { settling } = view.record
  const delay = runtime.credentialDelayMs
  if (!settling || delay === 0) return okAsync()
  const query = credentialQuery(identity, [target.desired])

  const arrived = (): AsyncResult<boolean> =>
    runtime.guest(name, 'credentials', query).map(({ variables, digest }) => {
      const waited = Math.abs(clock.now() - settling.since)
      if (!query.variables.every((variable) => variables.includes(variable))) return false
      return waited >= delay && (digest !== settling.stale || waited >= 3 * delay)
    })
  return poll(clock, 5 * delay, arrived).andThen((done) =>
    done
      ? ok()
      : err(
          problem(
            'credentials.late',
            'the new credentials did not reach the sandbox',
            `See "openshell logs ${name}". If the gateway's credential key has changed, store the spec's other providers again too.`,
          ),
        ),
  )
}
