import { err, ok, okAsync, ResultAsync } from 'neverthrow'
import { problem } from '../../../reconcilers/model/problem.ts'
import { absent, present, observationOf, unknown, ifPresent } from '../../../reconcilers/model/observation.ts'
import { same } from '../../../reconcilers/model/values.ts'
import { type Container, ORPHANED, ownerOf, ownId, type ObservedState } from '../../../reconcilers/model/observed.ts'
import type { Runtime } from '../../runtimes/runtime.ts'
import type { RunContext, SandboxRef } from '../context.ts'
import type { HostCache } from './host-cache.ts'
import { observePlaces } from './places.ts'

/** What the gateway and the engine say of the sandbox itself. */
export async function observeSandbox(
  { deps, identity }: RunContext,
  subject: SandboxRef,
  from: HostCache,
  view: ObservedState,
): Promise<Partial<ObservedState>> {
  const { name, locations, desired } = subject
  const { record } = view
  const runtime = deps.runtime(record.place)
  const elsewhere = locations.filter((place) => place.runtime === record.place.runtime && !same(place, record.place))
  const [capabilities, listed, containers, nameConflicts, places] = await Promise.all([
    runtime.capabilities(),
    from.sandboxes(record.place),
    from.containers(record.place),
    // A gateway that is down holds up only its own sandboxes.
    Promise.all(
      elsewhere.map((place) =>
        from.sandboxes(place).match(
          (all) => (all.has(name) ? [place] : []),
          () => [],
        ),
      ),
    ),
    observePlaces(deps, subject, from, view),
  ])
  const claim = { installation: identity.installation, adopting: desired?.adopt === true }
  const sandbox = observationOf(
    listed.map((all) => {
      const it = all.get(name)
      if (!it) return undefined
      const { id, phase, cause, reason, operationId, provisioningDeadline } = it
      const children = [...all.values()].filter(({ parentId }) => parentId === id).map((child) => child.name)
      const details = phase === 'Ready' ? { operationId } : { cause, reason, provisioningDeadline }
      return { id, phase, ...details, children, owner: ownerOf(it, record, claim) }
    }),
  )
  // Until a new sandbox exists, the container of the one that was taken for deleted still counts.
  const id = ownId({ ...view, sandbox }) ?? (sandbox.is === 'absent' ? record.sandbox?.former?.id : undefined)
  const found = containers.andThen((all) => {
    const [only, ...more] = all.get(id ?? '') ?? []
    return more.length === 0
      ? ok(only)
      : err(problem('engine.ambiguous', `${more.length + 1} containers carry the sandbox's id`))
  })
  const isStuck = ['Error', 'Provisioning'].includes(`${ifPresent(sandbox)?.phase}`)
  const stuck = isStuck ? found.unwrapOr(undefined) : undefined
  const container = stuck ? ok({ ...stuck, signals: await signalsOf(runtime, stuck) }) : found
  const can = capabilities.unwrapOr(view.capabilities)
  const isMissed = can.isolates && record.sandbox && sandbox.is === 'absent' && observationOf(container).is === 'absent'
  const unlisted = sandbox.is === 'absent' && !record.adopted ? ifPresent(observationOf(container)) : undefined
  const orphan = unlisted &&
    (await outlivedGateway(runtime, unlisted)) && { id: unlisted.sandboxId, phase: ORPHANED, owner: 'us' as const }
  return {
    ...places,
    capabilities: can,
    sandbox: orphan ? present(orphan) : isMissed ? await askByName(runtime, name) : sandbox,
    container: observationOf(container),
    nameConflicts: nameConflicts.flat(),
    root: false,
  }
}

/** A list is read in pages, and can skip a sandbox. So one that no container vouches for is also asked for by name. */
const askByName = (runtime: Runtime, name: string): Promise<ObservedState['sandbox']> =>
  runtime.attached(name).match(
    () => unknown(problem('sandbox.disagreement', 'the gateway knows the sandbox, but does not list it', 'Run again.')),
    (why) => (why.code === 'openshell.not-found' ? absent : unknown(why)),
  )

/** A gateway that has only just started can also list nothing. But its records are older than its containers. */
const outlivedGateway = (runtime: Runtime, { id }: Container): Promise<boolean> =>
  ResultAsync.combine([
    runtime.createdAt(),
    runtime.engine().andThen((engine) => engine?.createdAt(id) ?? okAsync(NaN)),
  ])
    .map(([gateway = NaN, container]) => gateway > container)
    .unwrapOr(false)

const signalsOf = (runtime: Runtime, { id }: Container): Promise<string[]> =>
  runtime
    .engine()
    .andThen((engine) => engine?.signals(id) ?? okAsync([]))
    .unwrapOr([])
