import { randomUUID } from 'node:crypto'
import { mkdirSync } from 'node:fs'
import { copyFile } from 'node:fs/promises'
import { basename, delimiter, dirname, join } from 'node:path'
import { errAsync, ok, okAsync, safeTry } from 'neverthrow'
import { ROOT_VARIABLE } from '../../../agents/system/paths.ts'
import { WORKSPACE } from '../../../agents/shared/layout.ts'
import { problem } from '../../../reconcilers/model/problem.ts'
import { unique } from '../../../reconcilers/model/values.ts'
import { asset } from '../../util/assets.ts'
import { tryAsync, type AsyncResult, nothing } from '../../util/result.ts'
import { runInteractive, run, stream } from '../../util/run.ts'
import { callGuest, encodeCall, GUEST_TIMEOUT_MS, streamGuest } from '../guest.ts'
import type { Runtime } from '../runtime.ts'
import { Folders } from './folders.ts'
import { runningIn } from './survivors.ts'
import { startRelay, stopRelays } from './forwards.ts'

/** An agent gets these of our variables, and no others: the rest may be secrets meant for another sandbox. */
const INHERITED = /^(LANG|LC_\w+|TZ|TERM|USER|LOGNAME|SHELL|TMPDIR|SSL_CERT_\w+|NODE_EXTRA_CA_CERTS|\w+_proxy)$/i

/** A sandbox is a folder and real processes. Nothing is isolated, and a credential reaches the agent as it is. */
export function localRuntime(stateDir: string, inherited: NodeJS.ProcessEnv): Runtime {
  const folders = new Folders(stateDir)
  const local = <T>(work: () => T | Promise<T>): AsyncResult<T> =>
    tryAsync('local.failed', 'the local runtime failed', work)

  const within = (name: string, { anyPhase = false } = {}): AsyncResult<{ env: NodeJS.ProcessEnv; cwd: string }> =>
    local(() => {
      const { agent, attached, phase } = folders.get(name)
      if (phase !== 'Ready' && !anyPhase) throw new Error(`sandbox ${name} is ${phase}`)
      const cwd = join(folders.root(name), WORKSPACE)
      const env = {
        ...Object.fromEntries(Object.entries(inherited).filter(([key]) => INHERITED.test(key))),
        ...folders.variables(attached),
        PATH: [asset('dist', 'agents', agent), inherited.PATH, dirname(process.execPath)].join(delimiter),
        HOME: cwd,
        [ROOT_VARIABLE]: folders.root(name),
      }
      return { env, cwd }
    })

  const stop = (name: string): AsyncResult<void> =>
    safeTry(async function* () {
      const { env } = yield* within(name, { anyPhase: true })
      yield* stopRelays((yield* local(() => folders.get(name))).id)
      yield* local(() => mkdirSync(folders.root(name), { recursive: true }))
      yield* callGuest('stop', encodeCall('stop', {}), (input) =>
        run(process.execPath, ['-'], { input, env, timeoutMs: GUEST_TIMEOUT_MS }),
      )
      yield* local(() => folders.update(name, () => ({ phase: 'Stopped' })))
      return ok(nothing())
    })

  return {
    capabilities: () => okAsync({ isolates: false, engine: false, root: false }),
    engine: () => okAsync(undefined),
    builder: () => okAsync(undefined),
    list: (only) =>
      local(() =>
        (only ? [only] : folders.names()).flatMap((name) => {
          const found = folders.find(name)
          return found ? [{ name, id: found.id, phase: found.phase, labels: found.labels }] : []
        }),
      ),
    createdAt: () => okAsync(undefined),
    create: ({ name, agent, labels, policy, providers }) =>
      local(() => {
        if (folders.find(name)) throw new Error(`sandbox ${name} already exists`)
        const survivor = runningIn(join(folders.root(name), WORKSPACE))
        if (survivor)
          throw new Error(
            `process ${survivor} of an earlier sandbox ${name} still runs, though its folder is gone; stop that process`,
          )
        mkdirSync(join(folders.root(name), WORKSPACE), { recursive: true, mode: 0o700 })
        folders.save(name, { id: randomUUID(), agent, phase: 'Ready', labels, policy, attached: providers })
      }),
    checkCreate: () => okAsync(),
    checkPolicy: () => okAsync(),
    start: (name) => local(() => folders.update(name, () => ({ phase: 'Ready' }))),
    stop,
    delete: (name) => stop(name).andThen(() => local(() => folders.remove(name))),

    guest: (name, operation, request, timeoutMs = GUEST_TIMEOUT_MS) =>
      within(name).andThen(({ env }) =>
        callGuest(operation, encodeCall(operation, request), (input) =>
          run(process.execPath, ['-'], { input, env, timeoutMs }),
        ),
      ),
    guestStream: (name, operation, request) =>
      within(name).map(({ env }) =>
        streamGuest(encodeCall(operation, request), (input) => stream(process.execPath, ['-'], { input, env })),
      ),
    upload: (name, file) =>
      within(name).andThen(() =>
        local(async () => {
          const path = `/tmp/${basename(file)}`
          mkdirSync(join(folders.root(name), '/tmp'), { recursive: true })
          await copyFile(file, join(folders.root(name), path))
          return path
        }),
      ),
    exec: (name, [program = '', ...args], stdin) =>
      within(name).andThen((options) => runInteractive(program, args, { ...options, stdin })),
    hostPath: (name, guestPath) => join(folders.root(name), guestPath),

    forwardList: () => okAsync([]),
    startForward: ({ name, id }, { bind, port }) => startRelay(folders.root(name), id, bind, port),
    startServiceForward: () => errAsync(problem('local.failed', 'the local runtime adopts nothing')),
    stopForward: (name, port) => local(() => folders.get(name)).andThen(({ id }) => stopRelays(id, port)),

    policy: (name) => local(() => folders.get(name).policy),
    policyStatus: (name) => local(() => ({ policy: folders.get(name).policy })),
    setPolicy: (name, policy) => local(() => folders.update(name, () => ({ policy }))),
    denials: () => okAsync([]),

    credentialDelayMs: 0,
    providers: () => local(() => folders.credentialVersions()),
    putCredential: ({ provider, variable }, value) => local(() => folders.saveCredential(provider, variable, value)),
    describeCredential: () => okAsync(),
    removeCredential: (provider) => local(() => folders.removeCredential(provider)),
    exposedCredentials: (name) => local(() => Object.values(folders.variables(folders.find(name)?.attached ?? []))),
    attached: (name) => local(() => folders.get(name).attached),
    attach: (name, provider) =>
      local(() => folders.update(name, ({ attached }) => ({ attached: unique([...attached, provider]) }))),
    detach: (name, provider) =>
      local(() => folders.update(name, ({ attached }) => ({ attached: attached.filter((each) => each !== provider) }))),
  }
}
