import { Type } from 'typebox'
import { err, ok, okAsync, Result, ResultAsync, safeTry } from 'neverthrow'
import { problem, type Problem } from '../../../reconcilers/model/problem.ts'
import { type AsyncResult, nothing } from '../../util/result.ts'
import { type Finished, run, stream } from '../../util/run.ts'
import { conform, parseJson } from '../../util/format.ts'
import { callGuest, encodeCall, GUEST_TIMEOUT_MS } from '../guest.ts'
import type { ContainerEngine } from '../runtime.ts'
import { isWorkload, ROLE_LABEL } from './dialect.ts'
import type { Gateway } from './gateway.ts'
import { images } from './images.ts'
import { pushing } from './push.ts'

type EngineName = 'docker' | 'podman'

const MANAGED = { docker: 'openshell.ai/managed-by=openshell', podman: 'openshell.managed=true' }
const ID_LABEL = 'openshell.ai/sandbox-id'
const PODMAN_SECRETS = ['token', 'proxy-auth', 'resolver', 'tls-ca']

const filterBySandbox = (sandboxId: string): string[] => ['--filter', `label=${ID_LABEL}=${sandboxId}`]

const SIGNALS = {
  'token-expired': /ExpiredSignature|token (has )?expired/i,
  'disk-full': /No space left on device/,
  'out-of-memory': /Out of memory|Cannot allocate memory/i,
}

const Row = Type.Tuple([Type.String(), Type.String(), Type.String(), Type.String()])
const Mounts = Type.Array(Type.Object({ Type: Type.String(), Destination: Type.String() }))
const Tags = Type.Union([Type.Array(Type.String()), Type.Null()])

// The image's own PATH and variables may lead into folders that the agent can write.
const SYSTEM_NODE = ['/usr/bin/env', '-i', 'PATH=/usr/local/bin:/usr/bin:/bin', 'node', '-']

/** The engine on this host that runs the gateway's containers, if there is one. */
export function engineOf({ localDrivers }: Gateway, env: NodeJS.ProcessEnv): AsyncResult<ContainerEngine | undefined> {
  const name = (['docker', 'podman'] as const).find((each) => localDrivers.includes(each))
  return name && env.SANDKEEPER_ENGINE !== 'none' ? findEngine(name, env) : okAsync(undefined)
}

/** For a gateway that no engine on this host serves. Docker's client is often installed where only Podman runs. */
export function anyEngine(env: NodeJS.ProcessEnv): AsyncResult<ContainerEngine | undefined> {
  return ResultAsync.combine([findEngine('docker', env), findEngine('podman', env)]).andThen(([docker, podman]) =>
    docker && podman
      ? run('docker', ['version'], { env })
          .map(({ exitCode }) => (exitCode === 0 ? docker : podman))
          .orElse(() => ok(podman))
      : ok(docker ?? podman),
  )
}

/** Undefined where the engine is not ours to use. One that is merely down is still an engine, whose calls fail. */
function findEngine(name: EngineName, env: NodeJS.ProcessEnv): AsyncResult<ContainerEngine | undefined> {
  return run(name, ['version', '--format', '{{.Client.Version}}'], { env })
    .map(({ stderr }) => (/permission denied/i.test(stderr) ? undefined : engine(name, env)))
    .orElse(({ code }) => ok(code === 'program.missing' ? undefined : engine(name, env)))
}

function engine(program: EngineName, env: NodeJS.ProcessEnv): ContainerEngine {
  const failed = (code: string, { stderr, stdout }: Finished, next: string): Problem => {
    const lines = (stderr || stdout).trim().split('\n')
    return problem(code, `${program} says: ${lines.slice(-6).join(' ').slice(-600)}`, next)
  }
  const down = (finished: Finished): Problem =>
    failed('engine.down', finished, `Check the engine with "${program} info".`)
  const call = (...args: string[]): AsyncResult<string> =>
    run(program, args, { env }).andThen((finished) =>
      finished.exitCode === 0 ? ok(finished.stdout.trim()) : err(down(finished)),
    )
  const listIds = (...args: string[]): AsyncResult<string[]> =>
    call(...args).map((text) => text.split('\n').filter(Boolean))
  const getSandboxId = (container: string): AsyncResult<string> =>
    call('inspect', '--format', `{{index .Config.Labels "${ID_LABEL}"}}`, container)
  /** The containers of the same sandbox, `container` last. On 0.1 the others are its supervisor and helpers. */
  const listSandboxContainers = (container: string, sandboxId: string): AsyncResult<string[]> =>
    listIds('ps', '-aq', '--no-trunc', '--filter', `label=${MANAGED[program]}`, ...filterBySandbox(sandboxId)).map(
      (ids) => [...ids.filter((id) => id !== container), container],
    )
  const findSandboxContainers = (container: string): AsyncResult<string[]> =>
    getSandboxId(container).andThen((sandboxId) => listSandboxContainers(container, sandboxId))
  const removeVolumes = (sandboxId: string): AsyncResult<unknown> =>
    listIds('volume', 'ls', '--quiet', ...filterBySandbox(sandboxId)).andThen((names) =>
      names.length > 0 ? call('volume', 'rm', ...names) : ok(undefined),
    )
  /** Podman's secrets have no label, nor has its workspace volume on 0.0. Any of them may be absent. */
  const removePodmanStorage = (sandboxId: string): AsyncResult<unknown> =>
    ResultAsync.combine([
      run(program, ['volume', 'rm', `openshell-sandbox-${sandboxId}-workspace`], { env }),
      ...PODMAN_SECRETS.map((kind) => run(program, ['secret', 'rm', `openshell-${kind}-${sandboxId}`], { env })),
    ])
  const readLog = (container: string): AsyncResult<string> =>
    run(program, ['logs', '--tail', '200', container], { env }).map(({ stdout, stderr }) => stdout + stderr)
  /** Without `--user`, the engine runs it as the container's own user. */
  const runHelper =
    (...flags: string[]): ContainerEngine['asRoot'] =>
    (container, operation, request) =>
      callGuest(operation, encodeCall(operation, request), (input) =>
        run(program, ['exec', '--interactive', ...flags, '--workdir', '/', container, ...SYSTEM_NODE], {
          env,
          input,
          timeoutMs: GUEST_TIMEOUT_MS,
        }),
      )

  return {
    program,
    containers: () => {
      const label = (key: string): string => (program === 'docker' ? `(.Label "${key}")` : `(index .Labels "${key}")`)
      const fields = ['.ID', '.State', label(ID_LABEL), label(ROLE_LABEL)]
      const format = `[${fields.map((field) => `{{json ${field}}}`).join(',')}]`
      return run(program, ['ps', '--all', '--no-trunc', '--filter', `label=${MANAGED[program]}`, '--format', format], {
        env,
      })
        .andThen((finished) => (finished.exitCode === 0 ? ok(finished.stdout) : err(down(finished))))
        .andThen((stdout) =>
          Result.combine(
            stdout
              .split('\n')
              .filter(Boolean)
              .map((line) => parseJson(line).andThen((row) => conform(Row, row))),
          ).mapErr((why) => problem('engine.unreadable', `could not read ${program}'s list of containers: ${why}`)),
        )
        .map((rows) =>
          rows.filter((row) => isWorkload(row[3])).map(([id, state, sandboxId]) => ({ id, state, sandboxId })),
        )
    },

    // OpenShell creates a container from its image's id, so the name has to be looked up.
    imageOf: (container) =>
      call('inspect', '--format', '{{.Config.Image}}', container).andThen((image) =>
        call('image', 'inspect', '--format', '{{json .RepoTags}}', image).andThen((text) =>
          parseJson(text)
            .andThen((tags) => conform(Tags, tags))
            .map((tags) => (tags?.includes(image) ? image : (tags?.[0] ?? image)))
            .mapErr((why) => problem('engine.unreadable', `could not read the names of image ${image}: ${why}`)),
        ),
      ),
    createdAt: (container) =>
      call('inspect', '--format', '{{json .Created}}', container).map((time) => Date.parse(time.replaceAll('"', ''))),
    stop: (container) =>
      findSandboxContainers(container)
        .andThen((ids) => call('stop', ...ids))
        .map(nothing),
    remove: (container) =>
      safeTry(async function* () {
        const sandboxId = yield* getSandboxId(container)
        // The workload goes last, so that an interrupted removal is found and repeated.
        for (const id of yield* listSandboxContainers(container, sandboxId)) yield* call('rm', '--force', id)
        yield* removeVolumes(sandboxId)
        if (program === 'podman') yield* removePodmanStorage(sandboxId)
        return ok(nothing())
      }),
    ...images(program, env, { call, down, failed }),
    ...pushing(program, env, { call, down, failed }),

    signals: (container) =>
      findSandboxContainers(container)
        .andThen((ids) => ResultAsync.combine(ids.map(readLog)))
        .map((logs) =>
          Object.entries(SIGNALS).flatMap(([word, pattern]) => (logs.some((log) => pattern.test(log)) ? word : [])),
        ),

    mountsOf: (container) =>
      call('inspect', '--format', '{{json .Mounts}}', container).andThen((text) =>
        parseJson(text)
          .andThen((mounts) => conform(Mounts, mounts ?? []))
          .map((mounts) => mounts.flatMap(({ Type: kind, Destination }) => (kind === 'bind' ? Destination : [])))
          .mapErr((why) => problem('engine.unreadable', `could not read the mounts of a container: ${why}`)),
      ),

    copyOut: (container, path) => stream(program, ['cp', `${container}:${path}`, '-'], { env }),

    ...{ asRoot: runHelper('--user', '0'), asSandboxUser: runHelper() },
  }
}
