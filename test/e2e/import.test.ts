import { chmodSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, onTestFinished, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { commandLine } from '../../agents/system/processes.ts'
import { startStandIn } from '../stand-in/index.ts'
import { helperIn } from '../support/helper.ts'
import { health, killTunnel, serve, tunnelsOn } from '../support/net.ts'
import { agent, BASE, kinds, sandbox, testProject } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'
import { until } from '../support/until.ts'

async function setUp() {
  const os = await startStandIn()
  onTestFinished(os.close)
  os.configure({ gateways: ['lab', 'nemoclaw', 'nemoclaw-9090'] })
  const p = testProject({ env: os.env, hostSpec: null })
  const create = (name, gateway) =>
    os.run('openshell', ['-g', gateway, 'sandbox', 'create', '--name', name, '--from', 'plain:1'])
  const forward = (name, gateway, port) =>
    os.run('openshell', ['-g', gateway, 'forward', 'start', '-d', port, name], { stdout: 'ignore', stderr: 'ignore' })
  const register = (folder, sandboxes) => p.write(`.nemoclaw/${folder}/sandboxes.json`, JSON.stringify({ sandboxes }))
  const spec = (name) => parse(readFileSync(join(p.dir, `specs/${name}.yaml`), 'utf8')).spec
  return { os, p, create, forward, register, spec }
}

test("NemoClaw's rows keep their ports and their stopped state, and of two that clash the forward's holder wins", async () => {
  const { os, p, create, forward, register, spec } = await setUp()
  const hermes = (hermesApiPort, more = {}) => ({ agent: 'hermes', hermesApiPort, ...more })
  register('.', {
    holder: hermes(BASE),
    rival: hermes(BASE),
    twin: hermes(BASE + 1),
    legacy: { agent: 'hermes', stopped: true, dashboardPort: 0 },
    gone: hermes(BASE + 2),
    reserved: { agent: 'hermes', pendingRouteReservation: true },
  })
  register('gateways/9090', { twin: hermes(BASE + 3), claw: { agent: null, dashboardPort: BASE + 4 } })
  for (const name of ['holder', 'rival', 'twin', 'legacy']) await create(name, 'nemoclaw')
  for (const name of ['twin', 'claw']) await create(name, 'nemoclaw-9090')
  await create('mystery', 'lab')
  await os.run('openshell', ['-g', 'nemoclaw', 'sandbox', 'stop', 'legacy'])
  await forward('holder', 'nemoclaw', `127.0.0.2:${BASE}`)
  await forward('twin', 'nemoclaw-9090', `${BASE + 3}`)

  const dry = await p.json('import', '--dry-run')
  expect(readdirSync(p.dir)).toEqual(['.nemoclaw'])
  const result = await p.json('import')
  expect(result).toEqual(dry)
  expect(result.problems.map(({ sandbox, message }) => `${sandbox}: ${message}`).sort()).toEqual([
    expect.stringMatching(/^gone: .*does not have it/),
    expect.stringMatching(/^mystery: .*--agent/),
    expect.stringMatching(/^rival: .*holder on gateway nemoclaw, which holds the forward/),
    expect.stringMatching(/^twin: .*twin on gateway nemoclaw shares its name/),
  ])
  const adopted = (agent, gateway, api, more = {}) => ({
    agent,
    adopt: true,
    openshell: { gateway },
    ports: { api },
    ...more,
  })
  expect(['holder', 'legacy', 'twin', 'claw'].map(spec)).toEqual([
    adopted('hermes', 'nemoclaw', { port: BASE, bind: '127.0.0.2' }),
    adopted('hermes', 'nemoclaw', 8642, { running: false }),
    adopted('hermes', 'nemoclaw-9090', BASE + 3),
    adopted('openclaw', 'nemoclaw-9090', BASE + 4),
  ])
  expect([result.exitCode, (await p.json('validate')).problems]).toEqual([0, []])
})

test('a spec that names no gateway, where none is selected, is not taken for a missing one', async () => {
  const { os, p, create } = await setUp()
  await create('old', 'lab')
  os.configure({ selected: 'none' })
  p.write('specs/mine.yaml', JSON.stringify(sandbox('old', { agent: 'echo' })))
  const { sandboxes, problems } = await p.json('import', '--gateway', 'lab', '--agent', 'echo')
  expect([sandboxes, readdirSync(join(p.dir, 'specs'))]).toEqual([[], ['mine.yaml']])
  expect(problems).toMatchObject([{ sandbox: 'old', message: expect.stringContaining('gateway: lab') }])
})

test("a spec that is written for a sandbox of ours has its image's name, and only its own variables", async () => {
  const { p } = await standInProject()
  const env = { ECHO_PORT: '{{port}}', ECHO_KEY: '{{serverKey}}', ECHO_HOME: '{{home}}' }
  const api = { command: ['sandkeeper-echo.cjs'], range: `${BASE + 80}-${BASE + 85}`, health: '/health', env }
  const privateNamesEnv = { PRIVATE: 'yes', OVERRIDDEN: 'yes' }
  p.write('specs/mine.yaml', stringify(agent('mine', { home: '/sandbox/.mine', processes: { api }, privateNamesEnv })))
  p.declare(sandbox('a', { agent: 'mine', image: 'plain:1', env: { TZ: 'UTC', OVERRIDDEN: 'no' } }))
  await p.apply()
  const launch = await p.launchRecord('a')
  for (const lost of [p.state, join(p.dir, 'specs/fleet.yaml')]) rmSync(lost, { recursive: true })

  expect(await p.json('import')).toMatchObject({ problems: [], sandboxes: [{ name: 'a', adopt: false }] })
  const { spec } = parse(readFileSync(join(p.dir, 'specs/a.yaml'), 'utf8'))
  expect([spec.image, Object.keys(spec.env).sort()]).toEqual(['plain:1', ['OVERRIDDEN', 'TZ']])
  expect([(await p.apply()).steps, await p.launchRecord('a')]).toEqual([[], launch])
})

test("a forward of NemoClaw's that names its gateway's endpoint comes back with it", async () => {
  const { os, p, register } = await setUp()
  await os.handMade('theirs', BASE)
  register('.', { theirs: { agent: 'echo', dashboardPort: BASE, gatewayName: 'lab' } })
  const scope = '--gateway lab --gateway-endpoint https://127.0.0.1:8080 --workspace default'
  const words = `${scope} forward service theirs --target-port ${BASE} --target-host 127.0.0.1 --local 127.0.0.1:${BASE}`
  void os.run('openshell', words.split(' '), { reject: false, stdout: 'ignore', stderr: 'ignore' })
  await until(() => health(BASE))
  await p.run('import')
  expect(kinds(await p.apply())).not.toContain('forward.start')

  await killTunnel(BASE)
  await p.apply()
  expect((await tunnelsOn(BASE)).map(({ pid }) => commandLine(pid))).toEqual([expect.stringContaining(` ${words} `)])
})

test('the port of an agent that we did not launch comes from its marker, or from its relay', async () => {
  const { root, call } = helperIn()
  const path = '/run/nemoclaw/hermes-api-port'
  const announced = async () =>
    (await call('supervised', { marker: { path, range: [8642, 8652] }, processes: [], heal: {} })).port
  const relay = (port) => {
    const args = ['-c', `exec -a 'socat TCP-LISTEN:${port},bind=0.0.0.0,fork TCP:127.0.0.1:18642' cat`]
    const child = execa('bash', args, { reject: false })
    onTestFinished(() => void child.kill())
    return until(() => commandLine(child.pid).startsWith('socat'))
  }
  expect(await announced()).toBeUndefined()
  await Promise.all([relay(8644), relay(8644)])
  expect(await announced()).toBe(8644)
  await relay(8645)
  expect(await announced()).toBeUndefined()

  await call('marker.publish', { path, port: 8646 })
  expect(await announced()).toBe(8646)
  chmodSync(join(root, path), 0o666)
  expect(await announced()).toBeUndefined()
})

test('an agent that asks for a key on its health path is alive', async () => {
  const server = await serve(() => [401, {}])
  onTestFinished(server.close)
  const request = {
    marker: { path: '/none', range: [0, 0] },
    processes: [{ health: '/health', port: server.port }],
    heal: { failures: 1 },
  }
  expect(await helperIn().call('supervised', request)).toEqual({ answering: [server.port] })
})
