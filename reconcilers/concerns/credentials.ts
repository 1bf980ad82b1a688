import { err, ok, safeTry } from 'neverthrow'
import { describeSecret } from '../compare/changes.ts'
import { providersOf, type Credential } from '../model/desired.ts'
import { lostPlaceholders } from '../compare/drift.ts'
import { problem, type Problem, warning } from '../model/problem.ts'
import { isProfileStale } from '../compare/profiles.ts'
import { requireKnown, ifPresent } from '../model/observation.ts'
import type { Step } from '../model/step.ts'
import { getOwn } from '../model/values.ts'
import { needSecrets } from './acceptance.ts'
import { reclaimProviders } from './existing-providers.ts'
import { propose, type Context, type ReconcilerResult, type Reconciler } from './reconciler.ts'

/** Makes each of our providers hold its secret's current value. */
export function credentials(context: Context): ReconcilerResult {
  const { target, view } = context
  const { credentials: wanted, providers: named } = target.desired
  // A stopped sandbox gets its changes when it starts. A new one needs its providers at creation.
  if (wanted.length + named.length === 0 || (!target.running && view.sandbox.is !== 'absent')) return propose()

  return safeTry(function* () {
    const existing = Object.keys((yield* requireKnown(view.providers)) ?? {})
    const lacking = named.find((provider) => view.capabilities.isolates && !existing.includes(provider))
    if (lacking) {
      const next = `Create the provider with "openshell provider create --name ${lacking}", or remove it from providers.`
      return err(problem('provider.missing', `the gateway has no provider "${lacking}"`, next))
    }
    const { steps: reclaimSteps } = yield* reclaimProviders(context)

    const held = (provider: string): string => (existing.includes(provider) && view.record.credentials[provider]) || ''
    const due = wanted.filter(({ provider, secret }) => !held(provider) || held(provider) !== secret.digest)
    const secrets = due.map(({ secret }) => secret)
    const lost = wanted.filter((each) => !due.includes(each) && hasLostPlaceholder(each, context))
    const isReadable = ({ secret }: Credential): boolean => view.secrets.readable.includes(secret.digest)
    return ok({
      steps: [
        ...reclaimSteps,
        ...due.map((each) => put(each, held(each.provider), view.capabilities.isolates)),
        ...lost.filter(isReadable).map(putAgain),
      ],
      problems: [
        ...(yield* needSecrets(context, secrets)),
        ...lost.filter((each) => !isReadable(each)).map(unrestorable),
      ],
    })
  })
}

/** The gateway shows nothing wrong when it can no longer decrypt a credential. Only the sandbox lacks its placeholder. */
const hasLostPlaceholder = ({ provider, variable }: Credential, { target, view }: Context): boolean =>
  ifPresent(view.attached)?.includes(provider) === true &&
  lostPlaceholders(target.desired, view).inExec.includes(variable)

const LOST = "the sandbox gets no placeholder for the credential, as after a change of the gateway's credential key"

const putAgain = ({ provider, variable, secret }: Credential): Step => ({
  kind: 'credential.put',
  provider,
  variable,
  digest: secret.digest,
  reason: LOST,
})

const unrestorable = ({ variable, secret }: Credential): Problem =>
  warning(
    'credential.lost',
    `credential ${variable} must be stored again: ${LOST}`,
    `Reconcile where the secret (${secret.reference}) can be read.`,
  )

function put(
  { provider, variable, destinations, secret: { reference, digest } }: Credential,
  held: string,
  isolates: boolean,
): Step {
  const hosts = destinations.map(({ host, port }) => `${host}:${port}`).join(', ')
  const before = held ? describeSecret(reference, held) : undefined
  return {
    kind: 'credential.put',
    provider,
    variable,
    digest,
    reason: held
      ? 'the secret changed'
      : isolates
        ? `the agent gets a placeholder, valid for ${hosts}`
        : 'the agent gets the real value',
    changes: [{ what: variable, before, after: describeSecret(reference, digest) }],
  }
}

/**
 * Updates stale profiles. An unattached provider's must be updated before the attach; an attached one's comes later, so
 * that it cannot delay healing.
 */
export const profiles =
  (which: 'unattached' | 'attached'): Reconciler =>
  ({ target, view }) => {
    if (view.providers.is === 'unknown' || !view.capabilities.isolates) return propose()
    const reason = 'the profile lacks the credential placement that this gateway needs'
    const due = target.desired.credentials.filter(
      (each) =>
        getOwn(ifPresent(view.providers), each.provider) !== undefined &&
        (ifPresent(view.attached) ?? []).includes(each.provider) === (which === 'attached') &&
        isProfileStale(each, view),
    )
    return propose(
      ...due.map(({ provider, variable }): Step => ({ kind: 'credential.describe', provider, variable, reason })),
    )
  }

/** Waits until a credential change has reached the sandbox, so that the agent starts with the new placeholders. */
export function settle({ view }: Context): ReconcilerResult {
  const reason = 'an old placeholder would keep sending the old secret'
  return view.record.settling ? propose({ kind: 'credentials.await', reason }) : propose()
}

/** Removes providers that the spec no longer uses. Runs after the commit, since a rollback needs the old providers. */
export function unusedCredentials({ target, view }: Context): ReconcilerResult {
  const wanted = providersOf(target.desired)
  const unused = Object.keys(view.record.credentials).filter((provider) => !wanted.includes(provider))
  if (view.record.applied?.revision !== target.revision || view.providers.is === 'unknown') return propose()
  return propose(
    ...unused.map((provider): Step => ({ kind: 'credential.remove', provider, reason: 'no spec uses the provider' })),
  )
}
