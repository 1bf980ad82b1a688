import type { Target } from '../model/desired.ts'
import { listBoundProviders, removeBoundEndpoints } from '../compare/bindings.ts'
import { getStablePlaceholders, hasNoCredential } from '../compare/credentials.ts'
import { profileDigest } from '../compare/profiles.ts'
import type { SandboxRecord } from '../model/record.ts'
import { mapObservation, ifPresent } from '../model/observation.ts'
import { getOwn, unique, without } from '../model/values.ts'
import type { ObservedState } from '../model/observed.ts'
import type { KindsOf } from '../model/step.ts'
import type { Rules } from './rule.ts'

/** Records that the placeholders are about to change. The sandbox sees the change only after a delay. */
function unsettle(record: SandboxRecord, view: ObservedState, provider: string): SandboxRecord {
  if (view.sandbox.is === 'absent' || hasNoCredential(view, provider)) return record
  const stale = ifPresent(view.inside)?.credentials.digest ?? ''
  return { ...record, settling: { stale, since: view.now } }
}

/** A new value leaves a stable placeholder as it is, so only the delay is awaited. */
const recordRotation = (record: SandboxRecord, view: ObservedState, provider: string): SandboxRecord =>
  getStablePlaceholders(view, provider).length > 0
    ? { ...record, settling: { stale: record.settling?.stale ?? '', since: view.now } }
    : unsettle(record, view, provider)

const isDeleted = ({ provider }: { provider: string }, { providers }: ObservedState): boolean =>
  providers.is === 'present' && !getOwn(providers.value, provider)

/** The delay counts from when the change was made, not from when it was intended. */
const justChanged = (record: SandboxRecord, { now }: ObservedState): SandboxRecord => ({
  ...record,
  settling: record.settling && { ...record.settling, since: now },
})

const isAttached = (view: ObservedState, provider: string): boolean | undefined =>
  ifPresent(view.attached)?.includes(provider)
const adding = (name: string) => (names: string[]) => unique([...names, name])
const dropping = (name: string) => (names: string[]) => names.filter((each) => each !== name)
const withProviders = (record: SandboxRecord, change: (names: string[]) => string[]): SandboxRecord => ({
  ...record,
  owned: { ...record.owned, providers: change(record.owned.providers) },
})

function withProfile(record: SandboxRecord, provider: string, view: ObservedState, { desired }: Target): SandboxRecord {
  const credential = desired.credentials.find((each) => each.provider === provider)
  return credential
    ? { ...record, profiles: { ...record.profiles, [provider]: profileDigest(credential, view) } }
    : record
}

export const credentialRules: Rules<KindsOf<'credential' | 'provider' | 'credentials'>> = {
  'credential.put': {
    touches: ['providers'],
    title: ({ variable }) => `store credential ${variable}`,
    recordIntent: ({ provider }, record, view, target) => ({
      ...(isAttached(view, provider) ? recordRotation(record, view, provider) : record),
      // A profile that is there already stays as it is.
      profiles: (provider in record.credentials ? record : withProfile(record, provider, view, target)).profiles,
      credentials: { ...record.credentials, [provider]: '' },
    }),
    predict: ({ provider, variable }, view) => ({
      providers: mapObservation(view.providers, (all) => ({
        ...all,
        [provider]: { version: 'to come', variables: [variable] },
      })),
    }),
    done: ({ provider }, view) => getOwn(ifPresent(view.providers), provider) !== undefined,
    recordResult: ({ provider, digest }, record, view) => ({
      ...justChanged(record, view),
      credentials: { ...record.credentials, [provider]: digest },
    }),
  },
  'credential.describe': {
    touches: [],
    title: ({ variable }) => `update the profile of credential ${variable}`,
    recordIntent: ({ provider, stable }, record, view) => ({
      ...(stable ? unsettle(record, view, provider) : record),
      profiles: { ...record.profiles, [provider]: '' },
    }),
    recordResult: ({ provider, stable }, record, view, target) =>
      withProfile(stable ? justChanged(record, view) : record, provider, view, target),
  },
  'credential.reclaim': {
    touches: ['providers'],
    title: ({ provider }) => `delete the old provider ${provider}`,
    predict: ({ provider }, view) => ({ providers: mapObservation(view.providers, (all) => without(all, provider)) }),
    done: isDeleted,
  },
  'credential.remove': {
    touches: ['providers'],
    title: ({ provider }) => `remove provider ${provider}`,
    done: isDeleted,
    recordResult: ({ provider }, record) => ({
      ...record,
      credentials: without(record.credentials, provider),
      profiles: record.profiles && without(record.profiles, provider),
    }),
  },
  'provider.attach': {
    touches: ['providers'],
    title: ({ provider }) => `attach provider ${provider}`,
    recordIntent: ({ provider }, record, view) => withProviders(unsettle(record, view, provider), adding(provider)),
    predict: ({ provider }, view) => ({ attached: mapObservation(view.attached, adding(provider)) }),
    done: ({ provider }, view) => isAttached(view, provider) === true,
    recordResult: (_, record, view) => justChanged(record, view),
  },
  'provider.unbind': {
    touches: ['policy'],
    title: ({ provider }) => `remove the network rules that are bound to provider ${provider}`,
    predict: ({ provider }, view) => ({
      policy: mapObservation(view.policy, (policy) => removeBoundEndpoints(policy, provider)),
    }),
    done: ({ provider }, { policy }) => policy.is === 'present' && !listBoundProviders(policy.value).includes(provider),
  },
  'provider.detach': {
    touches: ['providers'],
    title: ({ provider }) => `detach provider ${provider}`,
    recordIntent: ({ provider }, record, view) => unsettle(record, view, provider),
    predict: ({ provider }, view) => ({ attached: mapObservation(view.attached, dropping(provider)) }),
    done: ({ provider }, view) => isAttached(view, provider) === false,
    recordResult: ({ provider }, record, view) => withProviders(justChanged(record, view), dropping(provider)),
  },
  'credentials.await': {
    touches: ['inside', 'providers'],
    title: () => 'wait for the new placeholders',
    predict: (_, view) => ({
      inside: mapObservation(view.inside, (inside) => ({
        ...inside,
        credentials: { variables: [], digest: 'to come' },
      })),
    }),
    done: (_, view) => view.inside.is === 'present',
    recordResult: (_, record) => ({ ...record, settling: undefined }),
    // The wait is over, so a placeholder that is still missing counts as lost.
    fail: (_, record, _view, { code }) => (code === 'credentials.late' ? { ...record, settling: undefined } : record),
  },
}
