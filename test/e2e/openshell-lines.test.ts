// Where the two lines of OpenShell differ, and gateways that change under a fleet. Each test names its own line.
import { describe, expect, onTestFinished, test } from 'vitest'
import { VERSIONS } from '../stand-in/index.ts'
import { health, killTunnel, serve, tunnelsOn } from '../support/net.ts'
import { BASE, codes, echo, kinds } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'

const KEY = 'the-value-of-the-key'
const HOST = 'host.openshell.internal'
const setUp = (line) => standInProject({ version: VERSIONS[line] }, { KEY })
const messages = ({ problems }) => problems.map(({ code, message, next }) => `${code}: ${message} ${next}`).join('\n')

async function running(line, spec = {}) {
  const made = await setUp(line)
  made.p.declare(echo('a', spec))
  await made.p.apply()
  await made.p.sh('a', 'echo kept > note')
  return made
}

async function mock() {
  const server = await serve(() => [200, 'served'])
  onTestFinished(server.close)
  return { ...server, at: `${HOST}:${server.port}` }
}

describe.each(['0.0', '0.1'])('on %s', (line) => {
  test('a killed forward comes back on its port, with no tunnel left over', async () => {
    const { os, p } = await running(line)
    await killTunnel(BASE)
    expect(kinds(await p.apply())).toEqual(['forward.start'])
    expect(await health(BASE)).toMatchObject({ sandbox: 'a' })
    expect(await os.processes('a', 'ssh-proxy')).toEqual((await tunnelsOn(BASE)).map(({ pid }) => ({ pid })))
    expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
  })

  test('a gateway-wide policy is reported and not fought, and the agent is still healed', async () => {
    const { os, p } = await running(line, { network: { allow: ['a.example.com'] } })
    os.configure({ globalPolicy: { version: 1 } })
    process.kill((await health(BASE)).pid, 'SIGKILL')
    const result = await p.json('reconcile')
    expect([codes(result), kinds(result)]).toEqual([['policy.global'], ['agent.start']])
    expect(os.calls().filter((call) => call.join(' ').includes('policy set'))).toEqual([])
  })

  test('with its gateway set up anew, a sandbox waits for consent and then moves with its data', async () => {
    const { os, p } = await running(line)
    os.resetGateway()
    expect(await p.json('reconcile')).toMatchObject({ problems: [{ code: 'sandbox.disagreement' }] })
    await p.apply('--allow-replace')
    expect([await p.sh('a', 'cat note'), await health(BASE)]).toMatchObject(['kept', { sandbox: 'a' }])
    expect(os.state.all('containers')).toMatchObject([{ sandboxId: os.record('a').id }])
  })

  test('credentials reach their server in a header, the path and the body, with profiles joined to the policy', async () => {
    const { os, p } = await setUp(line)
    os.configure({ providers_v2_enabled: true })
    const server = await mock()
    const credential = (placement) => ({ fromEnv: 'KEY', hosts: [server.at], placement })
    const credentials = {
      IN_HEADER: credential({ header: 'X-Api-Key' }),
      IN_PATH: credential({ path: '/bot{credential}' }),
      IN_BODY: credential('body'),
    }
    p.declare(echo('a', { credentials }))
    await p.apply()
    const call = `curl -s -H "x-api-key: $IN_HEADER" -d "token=$IN_BODY" http://${server.at}/bot$IN_PATH/getMe`
    expect(await p.sh('a', call)).toBe('"served"')
    expect(server.requests).toMatchObject([
      { url: `/bot${KEY}/getMe`, headers: { 'x-api-key': KEY }, body: `token=${KEY}` },
    ])
    expect([await os.holds('a', KEY), await p.plan()]).toMatchObject([false, { steps: [], problems: [] }])
  })

  test('a host that has a credential can come to take encoded slashes', async () => {
    const server = await mock()
    const credentials = { TOKEN: { fromEnv: 'KEY', hosts: [server.at] } }
    const { os, p } = await running(line, { credentials })
    os.configure({ providers_v2_enabled: true })
    const get = () => p.sh('a', `curl -s http://${server.at}/@scope%2Fname`)
    expect(await get()).toContain('encoded')
    p.declare(echo('a', { credentials, network: { allow: [{ host: server.at, allowEncodedSlash: true }] } }))
    await p.apply()
    expect([await get(), (await p.plan()).steps]).toEqual(['"served"', []])
  })
})

describe('on 0.1', () => {
  test('a sandbox that has ended is started again, whatever the reason, and keeps its container', async () => {
    const { os, p } = await running('0.1')
    const { id } = os.record('a')
    for (const phase of [
      ['Error', 'ContainerRuntimeRestart'],
      ['Completed', 'MainProcessCompleted'],
    ]) {
      os.enter('a', ...phase)
      expect(kinds(await p.apply())).not.toContain('sandbox.delete')
      expect(await health(BASE)).toMatchObject({ sandbox: 'a' })
    }
    expect([os.record('a').id, await p.sh('a', 'cat note')]).toEqual([id, 'kept'])
  })

  test('a sandbox that does not start again is replaced on consent, with its data', async () => {
    const { os, p } = await running('0.1')
    const { id } = os.record('a')
    os.configure({ startFails: 'StartFailed' })
    os.restartEngine()
    expect(messages(await p.json('reconcile'))).toContain('StartFailed')
    expect(os.record('a').id).toBe(id)
    await p.apply('--allow-replace')
    expect([os.record('a').id === id, await p.sh('a', 'cat note')]).toEqual([false, 'kept'])
  })

  test('other phases are named with their reason, and cause no step', async () => {
    const { os, p } = await running('0.1')
    for (const [phase, words] of [
      [['Provisioning', 'ConfigurationInvalid', 'a rule is wrong'], 'ConfigurationInvalid: a rule is wrong'],
      [['Suspended'], 'sandbox resume a'],
      [['Hibernating'], 'phase Hibernating'],
    ]) {
      os.enter('a', ...phase)
      const result = await p.json('reconcile', '--allow-replace')
      expect([result.steps, messages(result)]).toEqual([[], expect.stringContaining(words)])
    }
  })

  test('an MCP rule that comes back in another form is no drift', async () => {
    const rules = [{ allow: { method: 'tools/call', params: { name: 'find' } } }]
    const tools = {
      endpoints: [{ host: 'a.example.com', port: 443, protocol: 'mcp', rules }],
      binaries: [{ path: '/usr/bin/curl' }],
    }
    const { p } = await running('0.1', { policy: { network_policies: { tools } } })
    expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
  })

  test('a model that the policy no longer admits counts as denied, and is in the list of denials', async () => {
    const server = await mock()
    const { os, p } = await running('0.1', { inference: { baseUrl: `http://${server.at}/v1`, model: 'm' } })
    os.edit('a', { enforced: { version: 1 } })
    const { conditions } = (await p.json('status', 'a', '--refresh')).sandboxes[0]
    expect(conditions.find(({ type }) => type === 'InferenceReachable')).toMatchObject({ reason: 'PolicyDenied' })
    expect((await p.json('logs', 'a', '--denied')).denials).toMatchObject([{ host: HOST, port: server.port }])
  })

  const terminate = {
    endpoints: [{ host: 'a.example.com', port: 443, tls: 'terminate' }],
    binaries: [{ path: '/usr/bin/curl' }],
  }
  test.each([
    ['readOnlyConfig', { readOnlyConfig: true }, /config\.no-root/],
    ['tls: terminate', { policy: { network_policies: { terminate } } }, /tls/],
  ])('%s is refused before any step', async (_, spec, words) => {
    const { p } = await setUp('0.1')
    p.declare(echo('a', spec))
    const result = await p.plan()
    expect([result.steps, messages(result)]).toEqual([[], expect.stringMatching(words)])
  })

  test.each([
    ['a folder that the image lacks', { image: 'bare:1' }, /image.*\/run\/sandkeeper|\/run\/sandkeeper.*image/],
    ['the setting for driverConfig', { openshell: { driverConfig: { docker: {} } } }, /allow_driver_config = true/],
  ])('%s is named', async (_, spec, words) => {
    const { p } = await setUp('0.1')
    p.declare(echo('a', spec))
    expect(messages(await p.json('reconcile'))).toMatch(words)
  })
})

test.each([
  ['a gateway of the other line', { gatewayVersion: '0.0.116' }, 'openshell.version'],
  ['the same, for a user who is no administrator', { gatewayVersion: '0.0.116', admin: false }, 'openshell.version'],
  ['a gateway of an unknown version', { gatewayVersion: '0.2.0' }, 'openshell.version'],
  ['an expired login', { login: 'expired' }, 'gateway.login'],
  ['a missing login', { login: 'missing' }, 'gateway.login'],
])('%s causes no step', async (_, settings, code) => {
  const { os, p } = await setUp('0.1')
  os.configure(settings)
  p.declare(echo('a'))
  expect(await p.plan()).toMatchObject({ steps: [], problems: [{ code }] })
})

test('without ssh, no sandbox is made', async () => {
  const { os, p } = await setUp('0.1')
  os.state.remove('bin/ssh')
  p.env.PATH = os.state.path('bin')
  p.declare(echo('a'))
  const result = await p.plan()
  expect([result.steps, messages(result)]).toEqual([[], expect.stringContaining('ssh')])
})
