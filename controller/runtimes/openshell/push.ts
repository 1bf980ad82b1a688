// What a container engine does with an image registry. It has the logins and the certificates, so we need none.
import { readFileSync } from 'node:fs'
import { err, ok, safeTry } from 'neverthrow'
import { problem, type Problem, warning } from '../../../reconcilers/model/problem.ts'
import type { AsyncResult } from '../../util/result.ts'
import { type Finished, run } from '../../util/run.ts'
import { withScratchFile } from '../../util/scratch.ts'
import type { ImageBuilder } from '../runtime.ts'
import { type Calls, SLOW_MS } from './images.ts'

const DIGEST = /sha256:[0-9a-f]{64}/
const LOGIN = /unauthorized|authentication required|no basic auth|denied|authorization failed/i
const UNTRUSTED = /x509|HTTP response to HTTPS client/
const SILENT = /dial tcp|no such host|connection re(fused|set)|time(d )?out|deadline exceeded|\bEOF\b|status:? 50\d/i
const NO_SUCH_TAG = /manifest unknown|name unknown|not found/i

export function pushing(
  program: string,
  env: NodeJS.ProcessEnv,
  { call, down, failed }: Calls,
): Pick<ImageBuilder, 'push' | 'reach'> {
  function refusal(repository: string, finished: Finished): Problem {
    const [host] = repository.split('/')
    const because = (code: string, what: string, next: string): Problem => {
      const why = failed(code, finished, next)
      return { ...why, message: `registry ${host} ${what} (${why.message})` }
    }
    const { stderr } = finished
    if (/Cannot connect to the Docker daemon/.test(stderr)) return down(finished)
    if (LOGIN.test(stderr))
      return because('image.login', `needs a login that may write to ${repository}`, `Run: ${program} login ${host}`)
    if (UNTRUSTED.test(stderr)) {
      const next = `Give ${program} the registry's certificate authority, or list ${host} among its insecure registries.`
      return because('image.push', `has no certificate that ${program} trusts`, next)
    }
    return SILENT.test(stderr)
      ? because('image.push', 'does not answer', "Start the registry, or correct the Host's imageRegistry.")
      : because('image.push', 'refuses the image', `Check that ${repository} exists, and has room.`)
  }

  const send = (repository: string, args: string[]): AsyncResult<string> =>
    run(program, ['push', ...args], { env, timeoutMs: SLOW_MS }).andThen((finished) =>
      finished.exitCode === 0 ? ok(finished.stdout) : err(refusal(repository, finished)),
    )
  /** The digest is that of what was sent. The engine's own list can hold others for the same image. */
  const sendForDigest = (repository: string, id: string, name: string): AsyncResult<string> =>
    program === 'podman'
      ? withScratchFile('digest', '', (file) =>
          send(repository, ['--digestfile', file, id, name]).map(() => readFileSync(file, 'utf8')),
        )
      : call('tag', id, name)
          .andThen(() => send(repository, [name]))
          .map((said) => /digest: (\S+)/.exec(said)?.[1] ?? '')

  return {
    push: (tag, repository) =>
      safeTry(async function* () {
        const id = yield* call('image', 'inspect', '--format', '{{.Id}}', tag)
        // A rebuild gets a tag of its own, so that the registry's cleaning spares the image that older sandboxes have.
        const name = `${repository}:${tag.split(':').at(-1)}-${id.replace('sha256:', '').slice(0, 12)}`
        const [digest] = DIGEST.exec(yield* sendForDigest(repository, id, name)) ?? []
        return digest
          ? ok(`${repository}@${digest}`)
          : err(problem('image.push', `${program} named no digest for ${name}`, `Run: ${program} push ${name}`))
      }),
    // No image has this tag, so the question changes nothing on either side.
    reach: (repository) =>
      run(program, ['pull', `${repository}:sandkeeper-doctor`], { env }).andThen((finished) => {
        if (finished.exitCode === 0 || NO_SUCH_TAG.test(finished.stderr)) return ok()
        const why = refusal(repository, finished)
        // Some registries give this answer for a repository that the first push would make.
        return err(/denied/i.test(finished.stderr) ? warning(why.code, why.message, why.next) : why)
      }),
  }
}
