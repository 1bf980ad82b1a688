// Whether the placeholders that a running process holds still resolve to the current credentials.
import type { RunningProcess } from '../../agents/shared/protocol.ts'
import { ifPresent } from '../model/observation.ts'
import type { ObservedState } from '../model/observed.ts'
import { digestOf, getOwn } from '../model/values.ts'

const listAttached = ({ attached }: ObservedState): string[] => (ifPresent(attached) ?? []).toSorted()

const getVersion = ({ providers }: ObservedState, name: string): string | undefined =>
  getOwn(ifPresent(providers), name)?.version

export const hasNoCredential = ({ providers }: ObservedState, name: string): boolean =>
  getOwn(ifPresent(providers), name)?.variables?.length === 0

/** The digests of a provider's stable placeholders: those of a token that the gateway renews, or of an opted-in profile. */
export function getStablePlaceholders({ providers, inside }: ObservedState, name: string): string[] {
  const { variables = [] } = getOwn(ifPresent(providers), name) ?? {}
  return variables.flatMap((variable) => getOwn(ifPresent(inside)?.stablePlaceholders, variable) ?? [])
}

/**
 * Changes when a process needs new placeholders. A provider's version also changes with its metadata and with each
 * renewal, so it counts only for a provider that has no stable placeholder.
 */
export const getProvidersDigest = (view: ObservedState): string =>
  digestOf(
    listAttached(view)
      .filter((name) => !hasNoCredential(view, name))
      .map((name) => {
        const stable = getStablePlaceholders(view, name)
        return [name, stable.length > 0 ? stable : getVersion(view, name)]
      }),
  )

/** What a launch records if no stable placeholder was observed. It matches while no attached provider has changed at all. */
const getVersionsDigest = (view: ObservedState): string =>
  digestOf(listAttached(view).map((name) => [name, getVersion(view, name)]))

/** Both the placeholders and the providers must have changed since the launch: either can change harmlessly. */
export const hasStaleCredentials = (running: RunningProcess, view: ObservedState): boolean =>
  view.providers.is !== 'unknown' &&
  running.credentials !== ifPresent(view.inside)?.credentials.digest &&
  running.providers !== getProvidersDigest(view) &&
  running.providers !== getVersionsDigest(view)
