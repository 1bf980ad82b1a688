// The images of a container engine.
import { err, errAsync, ok, safeTry } from 'neverthrow'
import type { Image } from '../../../reconcilers/model/desired.ts'
import { problem, type Problem } from '../../../reconcilers/model/problem.ts'
import { asset } from '../../util/assets.ts'
import type { AsyncResult } from '../../util/result.ts'
import { type Finished, run } from '../../util/run.ts'
import { withScratchFile } from '../../util/scratch.ts'
import type { ContainerEngine } from '../runtime.ts'
import { dockerfileOf } from './packages.ts'

export const SLOW_MS = 30 * 60_000

export interface Calls {
  call: (...args: string[]) => AsyncResult<string>
  down: (finished: Finished) => Problem
  failed: (code: string, finished: Finished, next: string) => Problem
}

export function images(
  program: string,
  env: NodeJS.ProcessEnv,
  { call, down, failed }: Calls,
): Pick<ContainerEngine, 'imageId' | 'hasCommand' | 'build' | 'pull'> {
  const imageId: ContainerEngine['imageId'] = (tag) =>
    run(program, ['image', 'inspect', '--format', '{{.Id}}', tag], { env }).andThen((finished) => {
      if (finished.exitCode === 0) return ok(finished.stdout.trim())
      return /no such image|image not known/i.test(finished.stderr) ? ok(undefined) : err(down(finished))
    })

  const pull: ContainerEngine['pull'] = (tag) =>
    run(program, ['pull', tag], { env, timeoutMs: SLOW_MS }).andThen((finished) =>
      finished.exitCode === 0 ? ok() : err(failed('image.missing', finished, 'Check the name of the image.')),
    )

  const build = (tag: string, args: string[], next: string): AsyncResult<void> =>
    run(program, ['build', '--force-rm', '--tag', tag, ...args], { env, timeoutMs: SLOW_MS }).andThen((finished) => {
      if (finished.exitCode === 0) return ok()
      // Our own build scripts say why they stop.
      const [, why] = /Cannot build the image: (.+)/.exec(`${finished.stdout}\n${finished.stderr}`) ?? []
      return err(why ? problem('image.build', why.trim(), next) : failed('image.build', finished, next))
    })

  const buildFolder = (tag: string, folder: Image['build']): AsyncResult<void> => {
    if (!folder) return errAsync(problem('image.missing', `image ${tag} has no folder to build it from`))
    const flags = Object.entries(folder.args).flatMap(([name, value]) => ['--build-arg', `${name}=${value}`])
    const args = [...flags, folder.context]
    return build(tag, args, `See the full output with: ${program} build ${args.join(' ')}`)
  }

  const buildLayer = (image: Image, layer: NonNullable<Image['layer']>): AsyncResult<void> =>
    safeTry(async function* () {
      const { base } = layer
      if (!(yield* imageId(base))) yield* image.build ? buildFolder(base, image.build) : pull(base)
      const user = yield* call('image', 'inspect', '--format', '{{.Config.User}}', base)
      const next = `Check the name and the version under packages, and that image ${base} reaches its package sources.`
      return withScratchFile('Dockerfile', dockerfileOf(layer, user), (file) =>
        build(image.tag, ['--file', file, asset('dist', 'packages')], next),
      )
    })

  return {
    imageId,
    // The fields are lists, or null; and some engines leave out an empty one.
    hasCommand: (image) =>
      call('image', 'inspect', '--format', '{{json .Config}}', image).map((config) =>
        /"(Cmd|Entrypoint)":\["/.test(config),
      ),
    pull,
    build: (image) => (image.layer ? buildLayer(image, image.layer) : buildFolder(image.tag, image.build)),
  }
}
