// The ways into a sandbox: the helper, uploads, and a command of the user's.
import { createHash, randomBytes } from 'node:crypto'
import { realpathSync } from 'node:fs'
import { copyFile, link } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { safeTry } from 'neverthrow'
import type { GuestCall } from '../../../agents/shared/protocol.ts'
import { type AsyncResult, tryAsync } from '../../util/result.ts'
import { runInteractive, stream } from '../../util/run.ts'
import { callGuest, encodeCall, type EncodedCall, GUEST_TIMEOUT_MS, streamGuest } from '../guest.ts'
import type { Runtime } from '../runtime.ts'
import { withScratchDirectory, withScratchFile } from '../../util/scratch.ts'
import { findSnapDirectory } from '../../util/snap.ts'
import type { Cli } from './cli.ts'
import { unwrap } from './parse.ts'

const UPLOAD_MS = 6 * 60 * 60_000

export function execs(cli: Cli): Pick<Runtime, 'guest' | 'guestStream' | 'upload' | 'exec'> {
  const { host } = cli
  return {
    guest: (name, operation, request, timeoutMs = GUEST_TIMEOUT_MS) =>
      safeTry(async function* () {
        const { exec, stdinBytes } = yield* host.dialect()
        const whole = encodeCall(operation, request)
        // Base64 and the helper itself take the other half.
        const call = Buffer.byteLength(whole.json) < stdinBytes / 2 ? whole : yield* sendAhead(cli, name, whole)
        return callGuest(operation, call, (input) =>
          cli
            .raw(nodeIn(name, exec, operation), { input, timeoutMs })
            .map((finished) => ({ ...finished, stderr: unwrap(finished.stderr) })),
        )
      }),
    guestStream: (name, operation, request) =>
      host
        .dialect()
        .andThrough(() => cli.refreshLogin())
        .map(({ exec }) =>
          streamGuest(encodeCall(operation, request), (input) =>
            stream('openshell', [...cli.scope, ...nodeIn(name, exec, operation)], { input, env: host.env }),
          ),
        ),
    upload: (name, file) => upload(cli, name, file),
    exec: (name, command, stdin) =>
      cli.refreshLogin().andThen(() =>
        runInteractive('openshell', [...cli.scope, 'sandbox', 'exec', '-n', name, '--', ...command], {
          env: host.env,
          stdin,
        }),
      ),
  }
}

/** These pass exec's variables on, or go out through the proxy. */
const NEEDS_EXECS_VARIABLES: GuestCall[] = ['launch', 'checks', 'discover']

/** Without the type, Node parses the helper once more to find it out. */
const NODE = ['node', '--input-type=commonjs', '-']

/** With OpenShell's variables for it, Node reads every root certificate as it starts, which takes most of a short call. */
function nodeIn(name: string, flags: string[], operation: GuestCall): string[] {
  const bare = NEEDS_EXECS_VARIABLES.includes(operation)
    ? []
    : ['env', '-u', 'NODE_EXTRA_CA_CERTS', '-u', 'NODE_USE_ENV_PROXY']
  return ['sandbox', 'exec', '-n', name, '--no-tty', ...flags, '--', ...bare, ...NODE]
}

/** The CLI would send a symbolic link as a link. */
function upload(cli: Cli, name: string, file: string): AsyncResult<string> {
  const send = (source: string): AsyncResult<string> =>
    cli
      .withSsh((env) =>
        cli.call(['sandbox', 'upload', name, source, '/tmp/', '--no-git-ignore'], { env, timeoutMs: UPLOAD_MS }),
      )
      .map(() => `/tmp/${basename(source)}`)
  return tryAsync('state.io', `could not find ${file}`, () => realpathSync(file)).andThen((real) =>
    findSnapDirectory(cli.host.env) ? withStagedFile(real, send) : send(real),
  )
}

/** The snap's CLI cannot read the state directory. A file on another file system has to be copied. */
const withStagedFile = <T>(file: string, use: (staged: string) => AsyncResult<T>): AsyncResult<T> =>
  withScratchDirectory((directory) => {
    const staged = join(directory, basename(file))
    const stage = (): Promise<void> => link(file, staged).catch(() => copyFile(file, staged))
    return tryAsync('state.io', `could not stage ${file} in ${directory}`, stage).andThen(() => use(staged))
  })

/** Sends a large call ahead as a file, and gives the small call that runs it. */
function sendAhead(cli: Cli, name: string, { json }: EncodedCall): AsyncResult<EncodedCall> {
  const sha256 = createHash('sha256').update(json).digest('hex')
  return withScratchFile(`sandkeeper-${randomBytes(8).toString('hex')}.json`, json, (file) =>
    upload(cli, name, file).map((path) => encodeCall('uploaded', { path, sha256 })),
  )
}
