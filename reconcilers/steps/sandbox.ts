import { resolvePolicy } from '../compare/plaintext.ts'
import { recentRevivals } from '../compare/budget.ts'
import { isRefusal } from '../model/failure-codes.ts'
import { type Target, providersOf } from '../model/desired.ts'
import { isAsAssumed, isUsable } from '../compare/drift.ts'
import { attemptOf, homeOf, type SandboxRecord, withHome } from '../model/record.ts'
import { absent, mapObservation, present, ifPresent } from '../model/observation.ts'
import { digestOf, getOwn } from '../model/values.ts'
import {
  isOrphaned,
  isReachable,
  isReady,
  lacksContainer,
  noGuest,
  phaseOf,
  type ObservedState,
} from '../model/observed.ts'
import { pushedReference, referenceFor, withoutReference } from '../model/pushed-images.ts'
import { sinceLastDestroy } from '../model/retention.ts'
import type { KindsOf } from '../model/step.ts'
import type { Rules } from './rule.ts'

/** A stop or a delete has ended the sandbox's forwards. */
const withoutForwards = ({ forwards }: ObservedState): ObservedState['forwards'] =>
  mapObservation(forwards, (all) => ({ ...all, ours: [] }))

const asReady = (view: ObservedState): ObservedState['sandbox'] =>
  mapObservation(view.sandbox, (sandbox) => ({ ...sandbox, phase: 'Ready', cause: undefined }))

const containerRuns = (view: ObservedState): boolean => ifPresent(view.container)?.state === 'running'

function bind(_: unknown, record: SandboxRecord, view: ObservedState): SandboxRecord {
  const made = record.sandbox
  return {
    ...record,
    deleting: undefined,
    sandbox: made && { shape: made.shape, image: made.image, id: ifPresent(view.sandbox)?.id },
  }
}

const obtainImage = {
  touches: ['image' as const],
  done: ({ tag }: { tag: string }, view: ObservedState): boolean => getOwn(ifPresent(view.images), tag) !== undefined,
}

/** A carried workspace keeps its managed keys and files, and its start times. Any other new sandbox resets them. */
function intendCreation(_: unknown, record: SandboxRecord, view: ObservedState, target: Target): SandboxRecord {
  const { desired } = target
  const { tag, version } = desired.image
  const clone = ifPresent(view.clone)
  const emptied = {
    owned: { keys: [], files: [] },
    starts: [],
    restoring: clone && { file: clone.file, keepLive: false },
    lineage: lineageOf(record, view),
  }
  const { owned, ...rest } = record.carry ? record : { ...record, ...emptied }
  // The tag may have moved since the old sandbox was made from it.
  const id = record.carry?.image.tag === tag ? record.carry.image.id : undefined
  const reference = referenceFor(record, target, view.capabilities.engine)
  return {
    ...rest,
    sandbox: {
      shape: desired.shape,
      image: { tag, version, id: id ?? getOwn(ifPresent(view.images), tag), reference },
      attempt: attemptOf(record, view.now),
      ...doubts(record),
    },
    owned: { ...owned, providers: providersOf(desired) },
    settling: undefined,
    pushed: undefined,
  }
}

function lineageOf(
  { lineage, source }: SandboxRecord,
  { clone, earlier, lastLineage, now }: ObservedState,
): SandboxRecord['lineage'] {
  const from = ifPresent(clone)
  // The last lineage is part of the id, so that a clock that was set back repeats none.
  // So is the Host, so that two that create a sandbox at once can tell their claims apart.
  const id = digestOf([now, lineage?.id, lastLineage, source.host]).slice(0, 12)
  if (from?.returns) return { id, origin: from.file, provisional: lineage?.provisional }
  return { id, provisional: (!from && sinceLastDestroy(earlier).length > 0) || undefined }
}

/**
 * A gateway that has just started can omit an existing sandbox, so the record keeps the previous one in case it
 * reappears.
 */
function doubts(record: SandboxRecord): Pick<NonNullable<SandboxRecord['sandbox']>, 'uncertain' | 'former'> {
  if (!record.sandbox) return {}
  const { id, shape, image, former } = record.sandbox
  if (id === undefined) return { uncertain: true, former }
  const { owned, starts } = record
  return { former: { id, shape, image, home: homeOf(record), providers: owned.providers, starts } }
}

export const sandboxRules: Rules<KindsOf<'image' | 'sandbox'>> = {
  'image.build': { ...obtainImage, title: ({ tag }) => `build image ${tag}` },
  'image.pull': { ...obtainImage, title: ({ tag }) => `pull image ${tag}` },
  'image.push': {
    touches: [],
    title: ({ tag, registry }) => `push image ${tag} to ${registry}`,
    recordIntent: (_, record) => ({ ...record, pushed: undefined }),
    done: ({ tag }, { record }) => pushedReference(record, tag) !== undefined,
  },
  'sandbox.create': {
    touches: ['sandbox'],
    title: () => 'create the sandbox',
    recordIntent: intendCreation,
    predict: (_, view, { desired }) => ({
      sandbox: present({ id: 'to come', phase: 'Ready', owner: 'us' }),
      attached: present(providersOf(desired)),
      policy: present(resolvePolicy(desired, view.capabilities)),
    }),
    done: (_, view) => isReady(view),
    needsReplan: (_, view, { desired }) => !isUsable(view) || (desired.readOnlyConfig && !view.root),
    recordResult: bind,
    fail: (_, record, before, { code }) =>
      code.startsWith('gateway.') ? record : withoutReference(record, before.record.pushed?.reference),
    undo: (_, after) =>
      ifPresent(after.sandbox)?.owner === 'us' && after.record.sandbox?.id === undefined
        ? [{ kind: 'sandbox.delete', empty: true, reason: 'the sandbox could not be created' }]
        : [],
  },
  // Its effect waits for a sandbox that the gateway is still provisioning.
  'sandbox.bind': {
    touches: ['sandbox'],
    impact: () => 'bookkeeping',
    title: () => "record the sandbox's id",
    predict: (_, view) => (phaseOf(view) === 'Provisioning' ? { sandbox: asReady(view) } : {}),
    done: (_, view) => ifPresent(view.sandbox)?.owner === 'us' && ['Ready', 'Stopped'].includes(`${phaseOf(view)}`),
    needsReplan: () => true,
    recordResult: bind,
  },
  'sandbox.recall': {
    touches: [],
    impact: () => 'bookkeeping',
    title: () => 'take the sandbox back into the registry',
    recordResult: (_, record, { now }) => {
      if (!record.sandbox?.former) return record
      const { home, providers, starts, ...sandbox } = record.sandbox.former
      // A credential stored for the intended replacement may not have reached this sandbox yet.
      const settling = { stale: '', since: now }
      return withHome({ ...record, sandbox, starts, settling, owned: { ...record.owned, providers } }, home)
    },
  },
  'sandbox.adopt': {
    touches: [],
    impact: () => 'bookkeeping',
    title: () => 'adopt the sandbox',
    recordResult: ({ service, endpoint }, record, view, { desired }) => ({
      ...record,
      sandbox: { id: ifPresent(view.sandbox)?.id, shape: desired.shape, image: { tag: '' } },
      adopted: { service, endpoint },
    }),
  },
  'sandbox.start': {
    touches: ['sandbox'],
    title: ({ recover }) => (recover ? 'stop and start the sandbox' : 'start the sandbox'),
    predict: (_, view) => ({
      sandbox: asReady(view),
      forwards: withoutForwards(view),
    }),
    done: (_, view) => isReachable(view),
    // The providers and the policy of a sandbox in Error are not observed, so the plan could not know them.
    // A process that runs already shows that the sandbox was only listed as stopped.
    needsReplan: ({ briefly, recover = false }, view, { desired }) =>
      view.record.adopted !== undefined ||
      Object.keys(ifPresent(view.inside)?.processes ?? {}).length > 0 ||
      (!briefly && (recover || !isAsAssumed(view, desired, view.revisions.applied?.readOnlyConfig))),
    // A start fetches the current credentials.
    recordResult: ({ recover, hostFault }, record, { now }) => ({
      ...record,
      settling: undefined,
      revivals: recover && !hostFault ? [...recentRevivals(record, now), now] : record.revivals,
    }),
    undo: (_, after) =>
      ifPresent(after.sandbox)?.owner === 'us' &&
      !lacksContainer(after) &&
      (containerRuns(after) || ['Ready', 'Starting'].includes(`${phaseOf(after)}`))
        ? [{ kind: 'sandbox.stop', reason: 'the start failed, but left the sandbox running' }]
        : [],
  },
  'sandbox.stop': {
    touches: ['sandbox'],
    impact: () => 'downtime',
    title: () => 'stop the sandbox',
    recordIntent: (_, record) =>
      record.adopted ? { ...record, adopted: { ...record.adopted, stopped: true } } : record,
    done: (_, view) =>
      (phaseOf(view) === 'Stopped' || isOrphaned(view)) && view.container.is !== 'unknown' && !containerRuns(view),
  },
  'sandbox.delete': {
    touches: ['sandbox'],
    impact: ({ empty }) => (empty ? undefined : 'destructive'),
    title: ({ empty }) => (empty ? 'clear away the failed sandbox' : 'delete the sandbox'),
    recordIntent: ({ empty, final = false }, record, { sandbox }) =>
      empty ? record : { ...record, deleting: { id: ifPresent(sandbox)?.id ?? '', final } },
    predict: (_, view) => ({ ...noGuest, sandbox: absent, container: absent, forwards: withoutForwards(view) }),
    done: (_, view) => view.sandbox.is === 'absent' && view.container.is === 'absent',
    // A refused delete has removed nothing, so the sandbox keeps its data.
    fail: (_, record, before, { code }) => (isRefusal(code) ? { ...record, deleting: before.record.deleting } : record),
  },
}
