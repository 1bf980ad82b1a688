import type { Credential, Desired, Target, Secret } from '../model/desired.ts'
import { getRevisionName } from '../model/revision-name.ts'
import { mapValues, same } from '../model/values.ts'
import type { ObservedState } from '../model/observed.ts'

/** The target that the registry alone gives: the last spec that worked, or else the one that was accepted. */
export function lastAppliedTarget({
  record,
  revisions: { applied, target },
}: Pick<ObservedState, 'record' | 'revisions'>): Target | undefined {
  const desired = applied && target && applied !== target ? withRotations(applied, target) : target
  if (!desired) return undefined
  const { running, labels, source, paused, replace, protect, backup } = record
  const ports = record.applied?.ports ?? record.ports
  return {
    desired,
    revision: getRevisionName(desired, record, { applied, target }),
    running,
    paused: paused.spec,
    replace,
    protect,
    labels,
    source,
    backup,
    ports,
    fallback: true,
  }
}

/** A rollback takes back a spec, but never a secret that was rotated with it. */
function withRotations(old: Desired, next: Desired): Desired {
  const newer = (secret: Secret, other: Secret | undefined): Secret =>
    other?.digest && other.reference === secret.reference ? other : secret

  const rotated = (credential: Credential): Credential => {
    const other = next.credentials.find(({ variable }) => variable === credential.variable)
    if (other?.provider === credential.provider && other.secret.digest) return other
    // A key for wholly other hosts is another key, and must not be sent to the old ones.
    const related = other?.destinations.some((to) => credential.destinations.some((each) => same(each, to)))
    return related ? { ...credential, secret: newer(credential.secret, other?.secret) } : credential
  }

  return {
    ...old,
    serverKey: old.serverKey && newer(old.serverKey, next.serverKey),
    secretEnv: mapValues(old.secretEnv, (secret, name) => newer(secret, next.secretEnv[name])),
    credentials: old.credentials.map(rotated),
  }
}
