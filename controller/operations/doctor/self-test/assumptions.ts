// The assumptions that sandkeeper makes about a runtime, in the order in which the self-test tests them.
import { createHash, randomBytes } from 'node:crypto'
import { err, ok, safeTry } from 'neverthrow'
import { resolvePolicy } from '../../../../reconcilers/compare/plaintext.ts'
import type { InspectReply } from '../../../../agents/shared/protocol.ts'
import { isObject } from '../../../../reconcilers/model/values.ts'
import { asset } from '../../../util/assets.ts'
import { type AsyncResult, tryAsync } from '../../../util/result.ts'
import { layoutOf, markerOf, probesOf } from '../../../engine/guest-requests.ts'
import { buildImage, pushImage } from '../../../engine/provide-image.ts'
import { DELETE_MS, MARK_LABEL, ownContainers, ownSandbox, ownTunnels, removeSandbox } from './leftovers.ts'
import { placeholder, policy } from './traffic.ts'
import { environmentFor, eventually, type Trial, untrue } from './trial.ts'

export interface Assumption {
  name: string
  /** The assumptions that must hold before this one can be tested. */
  needs: string[]
  /** Returns a description of what was observed. */
  test(trial: Trial): AsyncResult<string>
}

export const ASSUMPTIONS: Assumption[] = [
  { name: 'create', needs: [], test: create },
  { name: 'exec', needs: ['create'], test: exec },
  { name: 'launch', needs: ['exec'], test: launch },
  { name: 'upload', needs: ['exec'], test: upload },
  { name: 'forward', needs: ['launch'], test: forward },
  { name: 'placeholder', needs: ['exec'], test: placeholder },
  { name: 'policy', needs: ['exec'], test: policy },
  { name: 'stop', needs: ['create'], test: stop },
  { name: 'start', needs: ['exec', 'stop'], test: start },
  { name: 'delete', needs: ['create'], test: remove },
]

const SETTLE_MS = 20_000
const NOTE = 'note.txt'
const NO_CREDENTIALS = { variables: [], salt: '' }

const settled = <T>({ deps, signal }: Trial, ask: () => AsyncResult<T>): AsyncResult<T> =>
  eventually(deps.clock, SETTLE_MS, ask, signal)

function inspect({ runtime, desired, intent }: Trial, files: string[] = []): AsyncResult<InspectReply> {
  const { home, processes } = desired.manifest
  return runtime.guest(desired.name, 'inspect', {
    home,
    marker: markerOf(desired, intent.port),
    processes: [{ ...probesOf(desired, 'api'), program: processes.api?.command[0] ?? '' }],
    heal: { failures: 1, intervalMs: 0, startupMs: SETTLE_MS },
    files,
    credentials: NO_CREDENTIALS,
    layout: layoutOf(desired),
  })
}

const inPhase = ({ runtime, intent }: Trial, phase: string): AsyncResult<string> =>
  ownSandbox(runtime, intent).andThen((found) => {
    if (!found) return err(untrue(`the gateway does not list sandbox ${intent.name} with its label`))
    if (found.phase === phase) return ok(found.id)
    return err(
      untrue(
        `the call succeeds, and the sandbox is ${found.phase}, not ${phase}${found.cause ? ` (${found.cause})` : ''}`,
      ),
    )
  })

/** Gives the name by which the gateway finds the image. */
function provideImage({ deps, runtime, desired, imageRegistry }: Trial): AsyncResult<string> {
  const { tag, build } = desired.image
  return safeTry(async function* () {
    const engine = yield* runtime.engine()
    if (!build) return engine && !(yield* engine.imageId(tag)) ? engine.pull(tag).map(() => tag) : ok(tag)
    if (engine) return buildImage(deps, runtime, desired).map(() => tag)
    if (imageRegistry)
      return buildImage(deps, runtime, desired).andThen(() => pushImage(deps, runtime, desired, imageRegistry))
    const next = `Set the Host's imageRegistry. Or build ${asset('dist', 'agents', 'echo')}, push it where the gateway can pull it, and name it with --image.`
    return err(untrue('no engine here serves the gateway, so the image cannot be built', next))
  })
}

function create(trial: Trial): AsyncResult<string> {
  const { runtime, desired, intent, secrets, refused, signal } = trial
  const { name, agent, credentials, resources } = desired
  return safeTry(async function* () {
    const image = yield* provideImage(trial)
    const providers: string[] = []
    for (const credential of credentials) {
      if (signal?.aborted) return err(untrue('interrupted'))
      const stored = await runtime.putCredential(credential, secrets[credential.variable] ?? '')
      if (stored.isOk()) providers.push(credential.provider)
      else refused[credential.variable] = stored.error
    }
    const labels = { [MARK_LABEL]: intent.mark }
    const policy = resolvePolicy(desired, yield* runtime.capabilities())
    yield* runtime.create({ name, agent, image, policy, resources, providers, labels })
    intent.id = yield* settled(trial, () => inPhase(trial, 'Ready'))
    yield* trial.save()
    return ok(`sandbox ${name} is Ready, from ${image}`)
  })
}

function exec(trial: Trial): AsyncResult<string> {
  const { runtime, desired } = trial
  const write = [{ path: NOTE, base64: btoa(desired.name), executable: false, takeOver: false }]
  return safeTry(async function* () {
    const { privileged, uid } = yield* inspect(trial)
    if (privileged) return err(untrue('exec runs as root, and an agent is never launched as root'))
    yield* runtime.guest(desired.name, 'files.sync', { home: desired.manifest.home, write, release: [] })
    return ok(`the helper answers and writes a file, as uid ${uid}`)
  })
}

function launch(trial: Trial): AsyncResult<string> {
  const { runtime, desired } = trial
  const { name, manifest } = desired
  const { port } = trial.intent
  const marker = { ...markerOf(desired, port), port }
  return safeTry(async function* () {
    yield* runtime.guest(name, 'marker.publish', { path: marker.path, port })
    yield* runtime.guest(name, 'launch', {
      name: 'api',
      command: manifest.processes.api?.command ?? [],
      environment: environmentFor(desired),
      marker,
      port,
      digest: 'self-test',
      credentials: NO_CREDENTIALS,
      providers: '',
    })
    const { outcome } = yield* runtime.guest(name, 'await', { ...probesOf(desired, 'api'), startupMs: SETTLE_MS })
    const running = (yield* inspect(trial)).processes.api
    if (!running) return err(untrue('a launched process does not outlive the exec that started it'))
    if (outcome !== 'ok') return err(untrue(`a launched process does not answer on port ${port} in the sandbox`))
    trial.pid = running.pid
    return ok('a launched process outlives its exec, and answers')
  })
}

/** The helper's call is too large for exec's stdin on either line, so it goes ahead as an upload. */
function upload(trial: Trial): AsyncResult<string> {
  const { runtime, desired } = trial
  const bytes = randomBytes(3 << 20)
  const write = [{ path: 'upload.bin', base64: bytes.toString('base64'), executable: false, takeOver: false }]
  return safeTry(async function* () {
    yield* runtime.guest(desired.name, 'files.sync', { home: desired.manifest.home, write, release: [] })
    const file = (yield* inspect(trial, ['upload.bin'])).files['upload.bin']
    const isWhole = file?.is === 'file' && file.sha256 === createHash('sha256').update(bytes).digest('hex')
    return isWhole ? ok('a file of 3 MiB arrives whole') : err(untrue('a file of 3 MiB does not arrive whole'))
  })
}

function forward(trial: Trial): AsyncResult<string> {
  const { deps, runtime, intent } = trial
  const { name, port, id = '' } = intent
  const ask = (): AsyncResult<unknown> =>
    tryAsync('self-test', `nothing answers through the forward on port ${port}`, async () =>
      (await fetch(`http://127.0.0.1:${port}/health`, { signal: AbortSignal.timeout(5000) })).json(),
    )
  return safeTry(async function* () {
    yield* runtime.startForward({ name, id }, { port, bind: '127.0.0.1' })
    const answer = yield* settled(trial, ask)
    if (!isObject(answer) || answer.sandbox !== name || answer.pid !== trial.pid)
      return err(untrue(`port ${port} leads to something other than the sandbox's process`))
    const [tunnel] = yield* ownTunnels(deps, intent)
    if (!tunnel) return err(untrue(`the process that holds port ${port} cannot be recognised as the sandbox's tunnel`))
    if (tunnel.bind !== '127.0.0.1') return err(untrue(`the tunnel listens on ${tunnel.bind}, not on 127.0.0.1`))
    return ok('a port of this host leads to that process, and its tunnel is recognised')
  })
}

function stop(trial: Trial): AsyncResult<string> {
  const { deps, runtime, intent } = trial
  const stopped = (): AsyncResult<string> =>
    safeTry(async function* () {
      yield* inPhase(trial, 'Stopped')
      if ((yield* ownContainers(runtime, intent)).some(({ state }) => state === 'running'))
        return err(untrue('the sandbox is listed as Stopped, and its container still runs'))
      if ((yield* ownTunnels(deps, intent)).length > 0) return err(untrue('a forward outlives the stop of its sandbox'))
      return ok('the sandbox is Stopped, and no forward is left')
    })
  return runtime.stop(intent.name).andThen(() => settled(trial, stopped))
}

function start(trial: Trial): AsyncResult<string> {
  return safeTry(async function* () {
    yield* trial.runtime.start(trial.intent.name)
    yield* settled(trial, () => inPhase(trial, 'Ready'))
    const { files, processes } = yield* settled(trial, () => inspect(trial, [NOTE])).mapErr((why) =>
      untrue(`the sandbox is listed as Ready again, and exec fails: ${why.message}`),
    )
    if (files[NOTE]?.is !== 'file') return err(untrue('a file does not survive a stop and a start'))
    if (processes.api) return err(untrue('a process from before the stop still runs'))
    return ok('it is Ready again, with its files and without its processes')
  })
}

function remove({ deps, intent }: Trial): AsyncResult<string> {
  return removeSandbox(deps, intent, DELETE_MS).map(() => 'the sandbox is gone')
}
