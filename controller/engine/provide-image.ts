// Gets an image to where a gateway finds it.
import { err, ok, okAsync } from 'neverthrow'
import type { Desired } from '../../reconcilers/model/desired.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import { repositoryFor } from '../../reconcilers/model/pushed-images.ts'
import { digestOf } from '../../reconcilers/model/values.ts'
import type { ImageBuilder, Runtime } from '../runtimes/runtime.ts'
import { withLock } from '../state/disk.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Dependencies } from './dependencies.ts'

const NO_BUILDER = problem(
  'engine.unavailable',
  'no container engine is available to build the image',
  'Install Docker or Podman on this host, and let this user use it.',
)

export const builderOf = (runtime: Runtime): AsyncResult<ImageBuilder> =>
  runtime.builder().andThen((builder) => (builder ? ok(builder) : err(NO_BUILDER)))

/** Several sandboxes may want one image: the first does the work, and the others find it done. */
const inTurn = <T>(
  { store }: Dependencies,
  runtime: Runtime,
  tag: string,
  work: (builder: ImageBuilder) => AsyncResult<T>,
): AsyncResult<T> => withLock(store.disk, `image-${digestOf(tag)}`, () => builderOf(runtime).andThen(work))

export const buildImage = (deps: Dependencies, runtime: Runtime, { image }: Desired): AsyncResult<void> =>
  inTurn(deps, runtime, image.tag, (builder) =>
    builder.imageId(image.tag).andThen((id) => (id ? okAsync() : builder.build(image))),
  )

/** Gives the image's reference in the registry. */
export const pushImage = (
  deps: Dependencies,
  runtime: Runtime,
  desired: Desired,
  registry: string,
): AsyncResult<string> =>
  inTurn(deps, runtime, desired.image.tag, ({ push }) => push(desired.image.tag, repositoryFor(registry, desired)))
