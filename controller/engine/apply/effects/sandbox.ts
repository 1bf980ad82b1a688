import { err, errAsync, ok, okAsync, ResultAsync, safeTry } from 'neverthrow'
import { resolvePolicy } from '../../../../reconcilers/compare/plaintext.ts'
import { providersOf } from '../../../../reconcilers/model/desired.ts'
import { isHostFailure, isRefusal, WAIT_TIMEOUT } from '../../../../reconcilers/model/failure-codes.ts'
import { referenceFor } from '../../../../reconcilers/model/pushed-images.ts'
import { attemptOf } from '../../../../reconcilers/model/record.ts'
import { ifPresent } from '../../../../reconcilers/model/observation.ts'
import type { KindsOf } from '../../../../reconcilers/model/step.ts'
import { ATTEMPT_LABEL, isOrphaned, OWNER_LABEL, VERSION_LABEL } from '../../../../reconcilers/model/observed.ts'
import type { CreateRequest } from '../../../runtimes/runtime.ts'
import type { AsyncResult } from '../../../util/result.ts'
import { buildImage, pushImage } from '../../provide-image.ts'
import { awaitProvisioning } from '../await-provisioning.ts'
import { poll, type Effects, type EffectContext } from '../effect.ts'
import { recordOnly } from './bookkeeping.ts'

const DELETE_MS = 120_000
const LABEL_VALUE = /^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i

/** Runs CPU-heavy work under the run's limiter. */
export const heavy = <T>({ slots }: EffectContext, work: () => AsyncResult<T>): AsyncResult<T> =>
  new ResultAsync(slots(work))

/** Runs a create or a start. If only the client times out, the gateway's own deadline decides. */
const provision = (io: EffectContext, work: () => AsyncResult<void>): AsyncResult<void> =>
  heavy(io, work).orElse((why) =>
    [WAIT_TIMEOUT, 'program.timeout'].includes(why.code)
      ? awaitProvisioning(io).andThen((phase) => (phase === 'Ready' ? ok() : err(why)))
      : errAsync(why),
  )

export const sandboxEffects: Effects<KindsOf<'image' | 'sandbox'>> = {
  'image.build': (_, { deps, runtime, target }) => buildImage(deps, runtime, target.desired),
  // Only the push itself tells the digest, so the effect records it.
  'image.push': ({ tag, registry }, { deps, runtime, target, name }) =>
    pushImage(deps, runtime, target.desired, registry).andThen((reference) =>
      deps.store.registry.update(name, (record) => record && { ...record, pushed: { tag, reference } }),
    ),
  'image.pull': ({ tag }, { runtime }) => runtime.engine().andThen((engine) => engine?.pull(tag) ?? okAsync()),
  'sandbox.create': (_, io) =>
    buildCreateRequest(io).andThen((request) => provision(io, () => io.runtime.create(request))),
  'sandbox.bind': (_, io) => awaitProvisioning(io),
  'sandbox.recall': recordOnly,
  'sandbox.adopt': recordOnly,
  // A sandbox whose main process ended must be started directly. After any other Error, a start is refused until a stop.
  'sandbox.start': ({ recover }, io) => {
    const start = (): AsyncResult<void> => provision(io, () => io.runtime.start(io.name))
    return start().orElse((why) =>
      recover && !isRefusal(why.code) && !isHostFailure(why.code)
        ? io.runtime.stop(io.name).andThen(start)
        : errAsync(why),
    )
  },
  'sandbox.stop': (_, io) => (isOrphaned(io.view) ? onContainer(io, 'stop') : io.runtime.stop(io.name)),
  'sandbox.delete': (_, io) => {
    const { runtime, name, view, deps } = io
    if (isOrphaned(view)) return onContainer(io, 'remove')
    const id = ifPresent(view.sandbox)?.id
    const gone = (): AsyncResult<boolean> =>
      safeTry(async function* () {
        if ((yield* runtime.list(name)).some((sandbox) => sandbox.id === id)) return ok(false)
        const containers = yield* (yield* runtime.engine())?.containers() ?? okAsync([])
        return ok(containers.every(({ sandboxId }) => sandboxId !== id))
      })
    return runtime.delete(name).andThen(() => poll(deps.clock, DELETE_MS, gone))
  },
}

export function buildCreateRequest(io: EffectContext): AsyncResult<CreateRequest> {
  const { desired } = io.target
  const { name, agent, resources, driverConfig, mounts } = desired
  const { version } = desired.image
  return imageFor(io).map((image) => ({
    ...{ name, agent, image, resources, driverConfig, mounts },
    policy: resolvePolicy(desired, io.view.capabilities),
    providers: providersOf(desired),
    labels: {
      [OWNER_LABEL]: io.identity.installation,
      [ATTEMPT_LABEL]: attemptOf(io.view.record, io.view.now),
      ...(version && { [VERSION_LABEL]: LABEL_VALUE.test(version) ? version : '' }),
    },
  }))
}

function onContainer({ runtime, view }: EffectContext, verb: 'stop' | 'remove'): AsyncResult<void> {
  const container = ifPresent(view.container)
  return runtime.engine().andThen((engine) => (engine && container ? engine[verb](container.id) : okAsync()))
}

/** A revival or a rollback gets the very image that the old sandbox had, even if its tag has moved since. */
function imageFor({ target, view, runtime }: EffectContext): AsyncResult<string> {
  const reference = referenceFor(view.record, target, view.capabilities.engine)
  if (reference) return okAsync(reference)
  const { tag } = target.desired.image
  const { id, tag: oldTag } = view.record.carry?.image ?? {}
  if (!id || oldTag !== tag || id === ifPresent(view.images)?.[tag]) return okAsync(tag)
  return runtime.engine().andThen((engine) => engine?.imageId(id).map((found) => found ?? tag) ?? okAsync(tag))
}
