// What every runtime must do. It runs on `local`, on the stand-in in both dialects, and on real OpenShell.
import { createHash, randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { sameNetwork, withNetwork } from '../../reconcilers/compare/policy.ts'
import { inspected } from '../../reconcilers/model/endpoint.ts'
import { bareLayout } from '../support/helper.ts'
import { must } from '../support/must.ts'
import { health, tunnelsOn } from '../support/net.ts'
import { BASE } from '../support/project.ts'
import { until } from '../support/until.ts'

const NAME = 'contract'
const HOME = '/sandbox/.echo'
const PORT = BASE + 90
const marker = { path: '/run/sandkeeper/api-port', range: [PORT, PORT] }
const credentials = { variables: ['CONTRACT_KEY'], salt: 'salt' }
const binaries = [{ path: '/usr/bin/curl' }]
const policy = {
  version: 1,
  landlock: { compatibility: 'best_effort' },
  filesystem_policy: {
    include_workdir: true,
    read_only: ['/usr', '/lib', '/proc', '/etc', '/dev/urandom'],
    read_write: ['/tmp', '/dev/null', '/run/sandkeeper', '/run/sandkeeper-agent'],
  },
  network_policies: { first: { endpoints: [{ host: 'first.example.com', port: 443 }], binaries } },
}

/** `subject` gives { runtime, image }, where the image has the echo agent. */
export function runtimeContract(subject) {
  const runtime = () => subject().runtime
  const listed = async () => (await must(runtime().list())).find(({ name }) => name === NAME)
  const guest = (operation, request) => must(runtime().guest(NAME, operation, request))
  const create = () =>
    runtime().create({
      name: NAME,
      agent: 'echo',
      image: subject().image,
      policy,
      resources: {},
      providers: [],
      labels: { team: 'ml' },
    })
  const heal = { failures: 1, intervalMs: 0, startupMs: 30_000 }
  const processes = [{ name: 'api', health: '/health', program: 'sandkeeper-echo.cjs' }]
  const inspect = (files = []) =>
    guest('inspect', { home: HOME, marker, processes, heal, files, credentials, layout: bareLayout(HOME) })
  const launch = {
    name: 'api',
    command: ['sandkeeper-echo.cjs'],
    environment: {
      home: HOME,
      name: NAME,
      templates: { ECHO_PORT: '{{port}}', ECHO_NAME: '{{name}}' },
      literal: {},
      unset: [],
      aliases: {},
    },
    marker: { ...marker, port: PORT },
    port: PORT,
    digest: 'one',
    credentials,
    providers: '',
  }
  const forward = async () =>
    runtime().startForward({ name: NAME, id: (await listed()).id }, { port: PORT, bind: '127.0.0.1' })

  describe('the runtime contract', () => {
    test('a created sandbox is listed Ready with its labels, and its name is then taken', async () => {
      expect(await listed()).toBeUndefined()
      await must(create())
      expect(await listed()).toMatchObject({ phase: 'Ready', labels: { team: 'ml' }, id: expect.any(String) })
      expect((await create())._unsafeUnwrapErr().message).toContain('already exists')
    })

    test('a launch needs the marker, and several at once give one process that outlives them', async () => {
      expect((await runtime().guest(NAME, 'launch', launch))._unsafeUnwrapErr().code).toBe('marker.unpublished')
      await guest('marker.publish', { path: marker.path, port: PORT })
      await Promise.all([1, 2, 3].map(() => guest('launch', launch)))
      expect(await guest('await', { name: 'api', health: '/health', startupMs: 30_000 })).toEqual({ outcome: 'ok' })
      expect((await guest('log', { name: 'api', lines: 9 })).text).toBe('echo agent contract is listening\n')
      expect(await inspect()).toMatchObject({
        marker: { port: PORT },
        processes: { api: { port: PORT, digest: 'one', health: 'ok' } },
      })
      expect((await runtime().guest(NAME, 'launch', { ...launch, digest: 'two' }))._unsafeUnwrapErr().code).toBe(
        'agent.survivor',
      )
    })

    test('a forward leads to the process, is provably its own, and cannot be started twice', async () => {
      await must(forward())
      expect(await health(PORT)).toMatchObject({ sandbox: NAME, pid: (await inspect()).processes.api.pid })
      expect((await forward()).isErr()).toBe(true)
      expect(await tunnelsOn(PORT)).toMatchObject([{ sandboxId: (await listed()).id, bind: '127.0.0.1' }])
      await must(runtime().stopForward(NAME, PORT))
      await until(async () => (await tunnelsOn(PORT)).length === 0)
      await must(runtime().stopForward(NAME, PORT))
    })

    test('a file larger than exec takes on stdin arrives whole', async () => {
      const bytes = randomBytes(3 << 20)
      const write = [{ path: 'deep/big.bin', base64: bytes.toString('base64'), executable: true, takeOver: true }]
      await guest('files.sync', { home: HOME, write, release: [] })
      const sha256 = createHash('sha256').update(bytes).digest('hex')
      expect((await inspect(['deep/big.bin'])).files).toEqual({
        'deep/big.bin': { is: 'file', sha256, executable: true },
      })
    })

    test('a policy that was set reads back as the same', async () => {
      const rest = { protocol: 'rest', enforcement: 'enforce' }
      const endpoints = [
        { host: 'a.example.com', ports: [443], ...rest, access: 'read-only', allow_encoded_slash: false },
        {
          host: '*.b.example.com',
          ports: [80, 443],
          ...rest,
          rules: [{ allow: { method: 'GET', path: '/v1/**', query: { q: 'a*' } } }],
        },
        { host: 'c.example.com', port: 443, protocol: 'mcp', mcp: { allow_all_known_mcp_methods: true } },
        {
          host: 'd.example.com',
          port: 443,
          protocol: 'mcp',
          rules: [{ allow: { method: 'tools/call', tool: 'lookup' } }],
        },
        { host: 'e.example.com', port: 5432, tls: 'skip', allowed_ips: ['10.0.0.0/8'] },
      ]
      const wanted = { ...policy, network_policies: { second: { endpoints, binaries } } }
      const live = await must(runtime().policy(NAME))
      expect([sameNetwork(live, policy), sameNetwork(live, wanted)]).toEqual([true, false])
      await must(runtime().setPolicy(NAME, withNetwork(live, wanted)))
      const now = await must(runtime().policy(NAME))
      expect(sameNetwork(now, wanted), JSON.stringify(now)).toBe(true)
    })

    test('a credential reaches new processes once attached, follows a rotation, and can be removed', async () => {
      const credential = {
        provider: 'sk-contract-1',
        variable: 'CONTRACT_KEY',
        destinations: [{ host: 'key.example.com', port: 443 }],
      }
      await must(runtime().putCredential(credential, 'first-value'))
      await must(runtime().attach(NAME, credential.provider))
      expect(await must(runtime().attached(NAME))).toEqual([credential.provider])
      await until(async () => (await guest('credentials', credentials)).variables.includes('CONTRACT_KEY'))

      const { digest } = await guest('credentials', credentials)
      const versions = await must(runtime().providers())
      const endpoints = [{ ...inspected(credential.destinations[0]), request_body_credential_rewrite: true }]
      await must(runtime().describeCredential({ ...credential, endpoints, placement: { in: 'header', name: 'X-Key' } }))
      expect(await must(runtime().providers())).toEqual(versions)
      await must(runtime().putCredential(credential, 'second-value'))
      expect(await must(runtime().providers())).not.toEqual(versions)
      if ((await must(runtime().capabilities())).stablePlaceholders) {
        await sleep(runtime().credentialDelayMs)
        expect((await guest('credentials', credentials)).digest).toBe(digest)
      } else await until(async () => (await guest('credentials', credentials)).digest !== digest)

      await must(runtime().detach(NAME, credential.provider))
      expect(await must(runtime().attached(NAME))).toEqual([])
      await must(runtime().removeCredential(credential.provider))
      await must(runtime().removeCredential(credential.provider))
      expect(await must(runtime().providers())).toEqual({})
    })

    test('a stop ends processes and forwards, and a start brings back only the files', async () => {
      await must(forward())
      await must(runtime().stop(NAME))
      await must(runtime().stop(NAME))
      expect((await listed()).phase).toBe('Stopped')
      await until(async () => (await tunnelsOn(PORT)).length === 0)
      expect((await runtime().guest(NAME, 'credentials', credentials)).isErr()).toBe(true)
      expect(await must(runtime().attached(NAME))).toEqual([])
      expect(await must(runtime().policy(NAME))).toHaveProperty('network_policies.second')

      await must(runtime().start(NAME))
      const inside = await inspect(['deep/big.bin'])
      expect(inside).toMatchObject({ marker: { is: 'valid' }, files: { 'deep/big.bin': { is: 'file' } } })
      expect(inside.processes).toEqual({})
    })

    test('an engine shows exactly one container for it, and a deleted sandbox is gone', async () => {
      const { id } = await listed()
      const engine = await must(runtime().engine())
      expect((await must(runtime().capabilities())).engine).toBe(engine !== undefined)
      const containers = async () =>
        engine ? (await must(engine.containers())).filter(({ sandboxId }) => sandboxId === id) : []
      expect(await containers()).toMatchObject(engine ? [{ state: 'running' }] : [])
      await must(runtime().delete(NAME))
      await until(async () => !(await listed()) && (await containers()).length === 0)
      // OpenShell 0.1 reports success for a sandbox that is gone.
      const { version = '' } = await must(runtime().capabilities())
      expect((await runtime().delete(NAME)).isOk()).toBe(version.startsWith('0.1.'))
      if ((await must(runtime().capabilities())).isolates)
        expect((await runtime().attached(NAME))._unsafeUnwrapErr().code).toBe('openshell.not-found')
    })
  })
}
