import { ok } from 'neverthrow'
import type { Desired } from '../../../reconcilers/model/desired.ts'
import { problem, type Problem } from '../../../reconcilers/model/problem.ts'
import { same } from '../../../reconcilers/model/values.ts'
import {
  absent,
  observationOf,
  present,
  type Observation,
  unknown,
  ifPresent,
} from '../../../reconcilers/model/observation.ts'
import {
  type RefreshScope,
  isReady,
  noGuest,
  phaseOf,
  type ObservedState,
} from '../../../reconcilers/model/observed.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { RunContext, SandboxRef } from '../context.ts'
import type { Dependencies } from '../dependencies.ts'
import { withForwards } from './forwards.ts'
import { observeGuest } from './guest.ts'
import { observeSandbox } from './sandbox.ts'
import { stored, type Stored } from './stored.ts'
import { observeAdopted } from './adopted.ts'
import { observeImages, observeSnapshots } from './artifacts.ts'
import { observeBackups } from './backups.ts'
import { createHostCache, type HostCache } from './host-cache.ts'

const BLANK = {
  capabilities: { isolates: true, engine: false, root: false },
  ...noGuest,
  sandbox: absent,
  nameConflicts: [],
  container: absent,
  images: absent,
  clone: absent,
  earlier: [],
  latestSnapshot: absent,
  providers: absent,
  root: false,
  forwards: absent,
}

/** Fails only where our own state cannot be read. Whatever else cannot be seen is unknown in the view. */
export function observe(
  context: RunContext,
  subject: SandboxRef,
  from = createHostCache(context.deps, subject.name),
): AsyncResult<ObservedState> {
  return stored(context, subject, from).map(async (state) => {
    const view = await observeScopes(context, subject, from, { ...BLANK, ...state }, ['sandbox'])
    return { ...view, backups: await observeBackups(context.deps, subject, from, view) }
  })
}

/** Only what shows from the host, which takes far less time. Without `forwards`, not even an adopted sandbox is entered. */
export function observeOutside(
  context: RunContext,
  subject: SandboxRef,
  scopes: ('phase' | 'forwards')[] = ['phase', 'forwards'],
  from = createHostCache(context.deps, subject.name),
): AsyncResult<ObservedState> {
  const unseen = unknown(problem('exec.failed', 'the inside of the sandbox was not observed'))
  const rest = { providers: unseen, attached: unseen, policy: unseen, inside: unseen }
  return stored(context, subject, from).map((state) =>
    observeScopes(context, subject, from, { ...BLANK, ...rest, ...state }, scopes),
  )
}

/** Observes the given scopes again, and the registry. */
export function refresh(
  context: RunContext,
  subject: SandboxRef,
  view: ObservedState,
  scopes: RefreshScope[],
): AsyncResult<ObservedState> {
  const { deps } = context
  const from = createHostCache(deps, subject.name)
  const state: AsyncResult<Partial<Stored>> = scopes.includes('files')
    ? stored(context, subject, from)
    : from
        .records()
        .andThen((records) => ok({ now: deps.clock.now(), record: records.get(subject.name) ?? view.record }))
  return scopes.every((scope) => scope === 'files')
    ? state.andThen((fresh) => ok({ ...view, ...fresh }))
    : state.map((fresh) => observeScopes(context, subject, from, { ...view, ...fresh }, scopes))
}

async function observeScopes(
  context: RunContext,
  subject: SandboxRef,
  from: HostCache,
  before: ObservedState,
  scopes: RefreshScope[],
): Promise<ObservedState> {
  const { deps, identity } = context
  const { name } = subject
  const wants = (scope: RefreshScope): boolean => scopes.includes(scope) || scopes.includes('sandbox')
  // The forwards are observed last, so their list is fetched meanwhile.
  if (wants('forwards')) void from.forwardList(before.record.place)
  const view = wants('phase') ? { ...before, ...(await observeSandbox(context, subject, from, before)) } : { ...before }
  const { record } = view
  const runtime = deps.runtime(record.place)
  const revisions = revisionsOf(subject, view)
  if (!revisions) return view

  const isBlank = !record.applied && !record.sandbox?.id && ifPresent(view.sandbox)?.owner !== 'us'
  const adopted = (record.adopted ? revisions : isBlank ? [revisions[0]] : []).find(({ adopt }) => adopt)
  if (adopted) return withAdopted(deps, from, view, adopted, wants)
  const exists = ifPresent(view.sandbox)?.owner === 'us' && ['Ready', 'Stopped'].includes(`${phaseOf(view)}`)
  const wanted = subject.desired ?? view.revisions.applied ?? revisions[0]
  const ask = async <T>(when: boolean, question: () => AsyncResult<T>): Promise<Observation<T>> =>
    when ? observationOf(await question()) : absent
  const observers: Partial<Record<RefreshScope, () => Promise<Partial<ObservedState>>>> = {
    image: async () => ({
      images: await observeImages(runtime, view, wanted, revisions, subject.lifecycle?.imageRegistry),
    }),
    snapshots: async () => ({
      ...(await observeSnapshots(deps, view, wanted, subject.recover)),
      latestOfApplied: await latestOfApplied(deps, view, wanted),
    }),
    providers: async () => {
      const [providers, attached] = await Promise.all([
        from.providers(record.place),
        ask(exists, () => runtime.attached(name)),
      ])
      return { providers: observationOf(providers), attached }
    },
    policy: async () => {
      const [status, policyRejection] = await Promise.all([
        ask(exists, () => runtime.policyStatus(name)),
        observePolicyRejection(deps, subject, view),
      ])
      const policy = status.is === 'present' ? present(status.value.policy) : status
      return { policy, policyRejection, policyLoadError: ifPresent(status)?.loadError }
    },
    inside: async () => ({
      inside: await ask(isReady(view), () => observeGuest(runtime, identity, record, revisions)),
    }),
  }
  const due = Object.entries(observers).filter(([scope]) => wants(scope as RefreshScope))
  Object.assign(view, ...(await Promise.all(due.map(([, observer]) => observer()))))

  const engine = (await runtime.engine()).unwrapOr(undefined)
  const container = ifPresent(view.container)
  const inside = ifPresent(view.inside)
  if (container && engine && inside && view.capabilities.root && !view.root) {
    // A marker that root owns shows that root has worked here, which saves the question on most passes.
    const proven = inside.marker.is === 'valid' && inside.marker.owner === 'root'
    view.root = proven || (await engine.asRoot(container.id, 'root.check', {})).unwrapOr(undefined)?.capable === true
  }
  const observeAgain = async (): Promise<Partial<ObservedState>> => ({
    inside: observationOf(await observeGuest(runtime, identity, record, revisions)),
  })
  return wants('forwards') ? withForwards(deps, from, view, revisions[0], observeAgain) : view
}

/** Has OpenShell check the spec's policy, unless that gateway has applied it already. */
async function observePolicyRejection(
  deps: Dependencies,
  { desired }: SandboxRef,
  { revisions: { applied } }: ObservedState,
): Promise<Problem | undefined> {
  if (!desired || same([desired.policy, desired.place], [applied?.policy, applied?.place])) return undefined
  const result = await deps.runtime(desired.place).checkPolicy(desired)
  return result.isErr() && result.error.code === 'openshell.rejected' ? result.error : undefined
}

/** The last working spec keeps its schedule while the new one is refused, or waits for its turn. */
async function latestOfApplied(
  deps: Dependencies,
  view: ObservedState,
  wanted: Desired,
): Promise<ObservedState['latestOfApplied']> {
  const { applied = view.revisions.target } = view.revisions
  if (!applied?.snapshots.everyMs) return undefined
  const { folder } = applied.snapshots
  if (wanted.snapshots.everyMs && wanted.snapshots.folder === folder) return undefined
  return { folder, taken: (await observeSnapshots(deps, view, applied)).latestSnapshot }
}

async function withAdopted(
  deps: Dependencies,
  from: HostCache,
  view: ObservedState,
  desired: Desired,
  wants: (scope: RefreshScope) => boolean,
): Promise<ObservedState> {
  if (wants('snapshots')) Object.assign(view, await observeSnapshots(deps, view, desired))
  const observeInside = async (): Promise<Partial<ObservedState>> => ({
    supervised: await observeAdopted(deps, from, view, desired),
  })
  return wants('forwards')
    ? withForwards(deps, from, { ...view, ...(await observeInside()) }, desired, observeInside)
    : view
}

/** The revisions that describe the sandbox as it exists. A spec for another agent says nothing of its inside. */
function revisionsOf(
  { desired }: SandboxRef,
  { revisions, record, sandbox }: ObservedState,
): [Desired, ...Desired[]] | undefined {
  const all = [desired, revisions.target, revisions.applied].filter((each) => each !== undefined)
  const made = sandbox.is === 'present' ? record.sandbox?.shape : undefined
  const fitting = all.filter(({ shape }) => !made || (shape.agent === made.agent && shape.layout === made.layout))
  const [first, ...rest] = fitting.length > 0 ? fitting : all
  return first && [first, ...rest]
}
