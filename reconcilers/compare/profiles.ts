// A provider's profile says where its credential may go. The registry keeps a digest of the one that was sent.
import type { Credential } from '../model/desired.ts'
import { inspected } from '../model/endpoint.ts'
import { digestOf } from '../model/values.ts'
import type { ObservedState } from '../model/observed.ts'

/** OpenShell 0.1.15 answers `credential_unavailable` to a stable placeholder in a URL's path. */
export const supportsStablePlaceholder = ({ placement }: Pick<Credential, 'placement'>): boolean =>
  placement?.in !== 'path'

export const profileDigest = (
  { destinations, endpoints, placement }: Credential,
  { capabilities }: ObservedState,
): string =>
  digestOf(
    [endpoints ?? destinations.map(inspected), capabilities.placesCredentials && placement].map((it) => it || null),
  )

/** A provider without a digest is from the first release, whose profiles named only the hosts. */
export function isProfileStale(credential: Credential, view: ObservedState): boolean {
  const { provider, endpoints } = credential
  const sent =
    view.record.profiles?.[provider] ??
    profileDigest({ ...credential, endpoints: undefined, placement: undefined }, view)
  return endpoints !== undefined && sent !== profileDigest(credential, view)
}
