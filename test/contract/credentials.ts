// What OpenShell 0.1.15 does with credentials, as seen from an echo sandbox. It runs on the stand-in and on the real gateway.
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { WebSocketServer } from 'ws'
import { parse, stringify } from 'yaml'
import { serve } from '../support/net.ts'
import { codes, echo, host, kinds } from '../support/project.ts'
import { useProject } from '../support/stage.ts'
import { until } from '../support/until.ts'

export const HOST = 'host.openshell.internal'
const SUPERVISOR_TIMEOUT_MS = 40_000

/** Gives a suite a project, an HTTP and WebSocket server that its sandbox `a` reaches, and clients that run inside it. */
export function useClient(stage) {
  const p = useProject(stage)
  const runNode = async (script) => (await p.run('exec', 'a', '--', 'node', '-e', script)).stdout
  const client = {
    p,
    runNode,
    getPlaceholder: (variable) => runNode(`console.log(process.env.${variable})`),
    getPid: async () => (await p.launchRecord('a')).pid,
    /** The status, and then the body: the Authorization header that arrived, or the proxy's error. */
    post: (placeholder, body = '{}', server = client.server) =>
      runNode(`fetch('${stage.url(server)}/', {
        method: 'POST',
        headers: { authorization: 'Bearer ${placeholder}', 'content-type': 'application/json' },
        body: ${JSON.stringify(body)},
      }).then(async (response) => console.log(response.status, await response.text()), () => console.log('failed'))`),
    async importProfile(profile) {
      p.write('profile.json', JSON.stringify({ display_name: profile.id, ...profile }))
      await stage.openshell('provider', 'profile', 'import', '-f', join(p.dir, 'profile.json'))
    },
    async createProvider(name, variable, value) {
      await client.importProfile({ id: name, credentials: [{ name: 'secret', env_vars: [variable] }] })
      const options = { env: { ...stage.env, [variable]: value } }
      await stage.run(
        'openshell',
        ['-g', 'lab', 'provider', 'create', '--name', name, '--type', name, '--credential', variable],
        options,
      )
    },
    getEndpoint: (server, fields = {}) => ({
      host: HOST,
      port: server.port,
      protocol: 'rest',
      enforcement: 'enforce',
      access: 'full',
      ...fields,
    }),
  }
  beforeAll(async () => {
    const startServer = () => serve(({ headers }) => [200, headers.authorization], stage.listen)
    ;[client.server, client.otherServer] = [await startServer(), await startServer()]
    client.sockets = new WebSocketServer({ server: client.server.server })
    client.sockets.on('connection', (socket, { headers }) => socket.send(`${headers.authorization}`))
    client.spec = { credentials: { TOKEN: { fromEnv: 'TOKEN', hosts: [`${HOST}:${client.server.port}`] } } }
    p.env.TOKEN = 'first-value'
  })
  afterAll(async () => {
    for (const socket of client.sockets.clients) socket.terminate()
    await Promise.all([client.server.close(), client.otherServer.close()])
  })
  return client
}

export const NODE_BINARIES = [{ path: '/usr/local/bin/node' }, { path: '/usr/bin/node' }]

export function credentialsContract(stage) {
  describe('a sandbox with a credential for an http:// server', () => {
    const client = useClient(stage)
    const { p, post, getPlaceholder, getPid } = client
    const apply = (spec = {}) => {
      p.declare(echo('a', { ...client.spec, ...spec }))
      return p.apply()
    }
    const findDenial = (predicate) =>
      until(async () => (await p.json('logs', 'a', '--denied')).denials.find(predicate), SUPERVISOR_TIMEOUT_MS)

    test('sends the secret, and a second run has no step', async () => {
      await apply()
      expect(await post(await getPlaceholder('TOKEN'))).toBe('200 "Bearer first-value"')
      expect(kinds(await p.plan())).toEqual([])
    })

    test('sends nothing without the opt-in, which a reconcile adds with no restart', async () => {
      const [pid, placeholder] = [await getPid(), await getPlaceholder('TOKEN')]
      const { policy } = JSON.parse((await stage.openshell('policy', 'get', 'a', '--base', '-o', 'json')).stdout)
      const omitOptIn = (key, value) => (key === 'allow_plaintext_credentials' ? undefined : value)
      p.write('policy.yaml', JSON.stringify(policy, omitOptIn))
      await stage.openshell('policy', 'set', 'a', '--policy', join(p.dir, 'policy.yaml'), '--wait')
      expect(await post(placeholder)).toMatch(/^500 .*credential_unavailable/)

      expect(kinds(await apply())).toEqual(['policy.set'])
      expect([await post(placeholder), await getPid()]).toEqual(['200 "Bearer first-value"', pid])
    })

    test('keeps its placeholder across a rotation, so a body that quotes it still passes', async () => {
      const placeholder = await getPlaceholder('TOKEN')
      p.env.TOKEN = 'second-value'
      await apply()
      expect(await getPlaceholder('TOKEN')).toBe(placeholder)
      expect(await post(placeholder, JSON.stringify({ placeholder }))).toBe('200 "Bearer second-value"')
    })

    test('opens a WebSocket once the spec has the line that logs --denied advises', async () => {
      const connect = async () =>
        client.runNode(`const socket = new WebSocket('ws://${HOST}:${client.server.port}/live', {
            headers: { authorization: 'Bearer ' + process.env.TOKEN },
          })
          socket.onmessage = ({ data }) => process.stdout.write(data, () => process.exit())
          socket.onerror = () => process.stdout.write('refused', () => process.exit())`)
      expect(await connect()).toBe('refused')
      const { allow } = await findDenial(({ cause }) => cause === 'websocket')

      expect(kinds(await apply({ network: { allow: parse(allow) } }))).toEqual([
        'spec.accept',
        'policy.set',
        'spec.commit',
      ])
      expect(await connect()).toBe('Bearer second-value')
      expect(await post(await getPlaceholder('TOKEN'))).toBe('200 "Bearer second-value"')
      expect(kinds(await p.plan())).toEqual([])
    })

    test('lists a host that no rule has once, with its port', async () => {
      await client.runNode(`fetch('http://unlisted.test:81/').catch(() => {})`)
      await findDenial(({ host, port }) => host === 'unlisted.test' && port === 81)
      const { denials } = await p.json('logs', 'a', '--denied')
      expect(denials.filter(({ host }) => host === 'unlisted.test')).toMatchObject([
        { allow: expect.stringContaining('"unlisted.test:81"') },
      ])
    })

    test('adds, swaps and removes a provider together with the rule that is bound to it', async () => {
      const withBinding = (provider) => {
        const fields = { credential_binding: { provider }, allow_plaintext_credentials: true }
        const bound = { endpoints: [client.getEndpoint(client.otherServer, fields)], binaries: NODE_BINARIES }
        return { providers: [provider], policy: { network_policies: { bound } } }
      }
      for (const provider of ['one', 'two']) {
        await client.createProvider(provider, 'BOUND', `value-of-${provider}`)
        await apply(withBinding(provider))
        expect(await post(await getPlaceholder('BOUND'), '{}', client.otherServer)).toBe(
          `200 "Bearer value-of-${provider}"`,
        )
        expect(kinds(await p.plan())).toEqual([])
      }
      await apply()
      expect([await getPlaceholder('BOUND'), kinds(await p.plan())]).toEqual(['undefined', []])
    })

    test("after a replacement, names the old sandbox's placeholder in a body as the cause of a refusal", async () => {
      const stale = await getPlaceholder('TOKEN')
      await apply({ replace: 'auto', resources: { memory: '1Gi' } })
      const response = await post(await getPlaceholder('TOKEN'), JSON.stringify({ stale }))
      expect(response).toMatch(/^403 .*credential_placeholder_in_request_body/)
      expect(await findDenial(({ cause }) => cause === 'stale-placeholder')).toMatchObject({
        port: client.server.port,
        allow: expect.stringContaining('Start a new conversation'),
      })
    })
  })

  describe('after the state directory and the sandbox are lost', () => {
    const client = useClient(stage)
    const { p } = client

    test('one --recover replaces its providers, but not while another sandbox has one attached', async () => {
      const hostSpec = {
        openshell: { gateway: 'lab' },
        portRanges: stage.portRanges,
        snapshotDir: join(p.dir, 'snapshots'),
      }
      p.write('specs/host.yaml', stringify(host(hostSpec)))
      const { TOKEN } = client.spec.credentials
      p.declare(echo('a', { credentials: { TOKEN, OTHER: TOKEN } }))
      await p.apply()
      await p.sh('a', 'echo kept > $R/sandbox/.echo/note')
      await p.run('snapshot', 'create', 'a')
      const { credentials, sandbox } = p.registry().a
      const [provider] = Object.keys(credentials)
      const create = ['sandbox', 'create', '--name', 'other', '--from', sandbox.image.tag, '--provider', provider]
      await stage.openshell(...create, '--no-auto-providers', '--detach', '--', 'sleep', 'infinity')
      const deleteSandbox = async (name) => {
        await stage.openshell('sandbox', 'delete', name)
        const isListed = async () =>
          (await stage.openshell('sandbox', 'list', '-o', 'json')).stdout.includes(`"name": "${name}"`)
        await until(async () => !(await isListed()), 120_000)
      }
      await deleteSandbox('a')
      rmSync(p.state, { recursive: true })
      p.env.TOKEN = 'value-after-recovery'

      expect(codes(await p.json('reconcile', '--recover'))).toContain('provider.foreign')
      expect((await stage.openshell('sandbox', 'provider', 'list', 'other')).stdout).toContain(provider)

      await deleteSandbox('other')
      rmSync(p.state, { recursive: true })
      expect(kinds(await p.apply('--recover'))).toContain('credential.reclaim')
      expect(await p.sh('a', 'cat $R/sandbox/.echo/note')).toBe('kept')
      expect(await client.post(await client.getPlaceholder('OTHER'))).toBe('200 "Bearer value-after-recovery"')
      expect(kinds(await p.plan())).toEqual([])
    })
  })
}
