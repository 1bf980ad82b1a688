import { expect, test } from 'vitest'
import { raiseAlarms } from '../../controller/engine/alerts.ts'
import { conditionsOf } from '../../reconcilers/status/conditions.ts'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import { codes, kinds } from '../support/project.ts'
import { DRIFT } from './drift.ts'
import { ModelHost, settledHost } from './host.ts'

const kill = (host) => delete host.model.sandboxes.get('a').inside.processes.api
const drift = (host, what) => DRIFT[what](host.model.sandboxes.get('a'), host.model)
const alert = (host) => host.model.process(async (deps) => raiseAlarms(deps, 'a', { url: 'https://hook.test' }))
async function condition(host, type) {
  const [{ view }] = (await host.plan()).planned
  return conditionsOf(lastAppliedTarget(view), view).find((each) => each.type === type)
}

test('an agent is not restarted within its start-up allowance', async () => {
  const host = await settledHost({ a: {} })
  const since = host.model.now
  Object.assign(host.agent('a'), { frozen: true, since })
  expect(kinds(await host.plan())).toEqual(['agent.await'])
  expect(kinds(await host.reconcile())).toEqual(['agent.await', 'agent.stop', 'agent.start'])
  expect(host.agent('a').since - since).toBeGreaterThanOrEqual(90_000)
})

test('five restarts in fifteen minutes spend the budget, across runs, until the operator resumes', async () => {
  const host = await settledHost({ a: {} })
  for (let crash = 0; crash < 5; crash++) {
    kill(host)
    expect(kinds(await host.reconcile())).toEqual(['agent.start'])
  }
  kill(host)
  expect(await host.reconcile()).toMatchObject({
    steps: [{ kind: 'heal.stall' }],
    problems: [{ code: 'heal.budget', next: expect.stringContaining('resume a') }],
  })
  host.model.now += 86_400_000
  expect(await host.reconcile()).toMatchObject({ steps: [], problems: [{ code: 'heal.budget' }] })
  await host.resume('a')
  expect([codes(await host.reconcile()), host.model.registry().a.restarts]).toEqual([[], 6])
})

test('crashes that are far apart never stall', async () => {
  const host = await settledHost({ a: {} })
  for (let crash = 0; crash < 12; crash++) {
    kill(host)
    host.model.now += 4 * 60_000
    expect(codes(await host.reconcile())).toEqual([])
  }
})

test('an agent that can never start gets three tries, and its sandbox is kept', async () => {
  const host = new ModelHost({ a: { env: { FATAL: '1' } } })
  const runs = []
  for (let run = 0; run < 5; run++) runs.push(codes(await host.reconcile()).join())
  expect(runs).toEqual(['agent.exited', 'agent.exited', 'agent.exited', 'heal.budget', 'heal.budget'])
  expect(host.model.sandboxes.size).toBe(1)
})

test('a stale allowlist gets one recovery, and then the sandbox is Stalled', async () => {
  const host = await settledHost({
    a: { channels: { telegram: { botToken: { fromEnv: 'KEY_A' }, allowedUsers: ['1'] } } },
  })
  const open = () => host.files('a').set('.env', 'TELEGRAM_ALLOW_ALL_USERS=true')
  open()
  expect(kinds(await host.reconcile())).toEqual(['agent.stop', 'env.disarm', 'agent.start'])
  open()
  expect(await host.reconcile()).toMatchObject({
    steps: [{ kind: 'heal.stall' }, { kind: 'env.disarm' }],
    problems: [{ code: 'heal.allowlist' }],
  })
})

test('an agent that root started is stopped through the engine; without root, that is Stalled', async () => {
  const host = await settledHost({ a: {} })
  kill(host)
  host.model.sandboxes.get('a').inside.stray = { pid: 9, startTime: '9', uid: 0 }
  host.doom('containers', 'fail', Infinity)
  expect(await host.reconcile()).toMatchObject({
    steps: [{ kind: 'heal.stall' }],
    problems: [{ code: 'heal.no-root' }],
  })
  host.doom('nothing')
  await host.resume('a')
  expect(kinds(await host.reconcile())).toEqual(['agent.evict', 'layout.repair', 'agent.start'])
})

test('an expired token is Stalled with its cause, which clears once the sandbox is back', async () => {
  const host = await settledHost({ a: {} })
  const sandbox = Object.assign(host.model.sandboxes.get('a'), { phase: 'Provisioning', signals: ['token-expired'] })
  expect(await host.reconcile()).toMatchObject({
    steps: [{ kind: 'heal.stall' }],
    problems: [{ code: 'sandbox.token-expired' }],
  })
  expect((await host.reconcile()).steps).toEqual([])
  sandbox.phase = 'Ready'
  expect(await host.reconcile()).toMatchObject({ steps: [{ kind: 'heal.clear' }], problems: [] })
})

test('restarts that the agent asks for spend no crash budget, and only a loop of them is Stalled', async () => {
  const host = await settledHost({ a: {} })
  for (let restart = 0; restart < 20; restart++) {
    drift(host, 'agent asks for a restart')
    host.model.now += 35_000
    expect(kinds(await host.reconcile())).toEqual(['agent.start'])
  }
  expect(host.model.registry().a.restarts).toBe(0)
  kill(host)
  host.model.now += 35_000
  expect(kinds(await host.reconcile())).toEqual(['agent.start'])
  drift(host, 'agent asks for a restart')
  expect((await host.reconcile()).problems).toMatchObject([
    { code: 'heal.budget', message: 'Stalled: the agent restarted itself 20 times within 15 minutes' },
  ])
})

test('a kill for lack of memory is alerted once, and stays in status for an hour', async () => {
  const host = await settledHost({ a: { resources: { memory: '256Mi' } } })
  const message = 'the agent was killed for lack of memory (resources.memory is 256Mi)'
  for (let kills = 0; kills < 2; kills++) {
    drift(host, 'agent runs out of memory')
    expect(kinds(await host.reconcile())).toEqual(['agent.start'])
    await alert(host)
  }
  expect(await condition(host, 'Ready')).toMatchObject({ status: 'True' })
  expect(await condition(host, 'MemorySufficient')).toMatchObject({ status: 'False', reason: 'OutOfMemory', message })
  host.model.now += 3_600_000
  await alert(host)
  expect(await condition(host, 'MemorySufficient')).toBeUndefined()
  expect(host.model.alerts).toEqual([expect.stringContaining(message), expect.stringContaining('recovered')])
})

test("a configuration that root has closed is given back, and the agent's process stays", async () => {
  const host = await settledHost({ a: { agentConfig: { x: 1 } } })
  const { pid } = host.agent('a')
  host.model.sandboxes.get('a').inside.misowned = { count: 1, example: 'config.yaml', foreign: true }
  expect(await host.reconcile()).toMatchObject({ steps: [{ kind: 'layout.repair' }], problems: [] })
  expect([host.agent('a').pid, kinds(await host.plan())]).toEqual([pid, []])
})

test('a channel that is down shows, and changes nothing', async () => {
  const host = await settledHost({ a: { agent: 'openclaw' } })
  expect(await condition(host, 'AgentReady')).toMatchObject({ status: 'True' })
  drift(host, 'channel goes down')
  expect(await host.reconcile()).toMatchObject({ steps: [], problems: [] })
  expect(await condition(host, 'AgentReady')).toMatchObject({
    status: 'False',
    message: expect.stringContaining('failing: telegram'),
  })
})

test("a failed start's log is quoted to the caller, and is neither stored nor alerted", async () => {
  const host = await settledHost({ a: {} })
  host.model.sandboxes.get('a').log = `a private word\nrefused ${host.env.KEY_A}\n`
  host.specs.a = {
    env: { FATAL: '1' },
    inference: { baseUrl: 'https://m.test', model: 'm', apiKey: { fromEnv: 'KEY_A' } },
  }
  const { problems } = await host.reconcile()
  expect(problems.map(({ code }) => code)).toEqual(['agent.exited', 'spec.stalled'])
  expect(problems[0].next).toBe('See: sandkeeper logs a; its log ends with: a private word | refused [secret]')
  await alert(host)
  expect(host.model.alerts).toHaveLength(1)
  expect([...host.model.disk.values(), ...host.model.alerts].join()).not.toContain('private word')
})

test('an image that lacks a folder is told which, and nothing is launched in it', async () => {
  const host = new ModelHost({ a: { image: 'folderless:1' } })
  host.model.images.add('folderless:1')
  expect((await host.reconcile()).problems).toMatchObject([
    { code: 'image.folder', message: 'the image has no folder /run/sandkeeper-agent' },
  ])
  expect(host.model.effects).not.toContain('launch')
})

test.each([
  [false, {}, undefined],
  [true, {}, 'true'],
  [true, { HERMES_ALLOW_PRIVATE_URLS: 'false' }, 'false'],
])('where private names are %s and env is %o, Hermes is told %s of private URLs', async (privateNames, env, told) => {
  const host = new ModelHost({ a: { env } })
  host.model.traits = { privateNames }
  await host.reconcile()
  const { templates, literal } = host.agent('a').environment
  expect({ ...templates, ...literal }.HERMES_ALLOW_PRIVATE_URLS).toBe(told)
  host.model.traits = { privateNames: !privateNames }
  expect((await host.plan()).steps).toEqual([])
})
