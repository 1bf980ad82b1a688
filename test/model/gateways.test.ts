// What differs between gateways: recovery from Error, a gateway that is set up anew, profiles, and tunnels without a name.
import { expect, test } from 'vitest'
import { codes, kinds } from '../support/project.ts'
import { STRIDE } from './every-crash.ts'
import { ModelHost, settledHost } from './host.ts'
import { LINE_0_1 } from './model.ts'

const ALLOW = { allowReplace: true }
const TELEGRAM = { channels: { telegram: { botToken: { fromEnv: 'KEY_B' }, allowedUsers: ['1'] } } }
const SLACK = {
  channels: { slack: { botToken: { fromEnv: 'KEY_A' }, appToken: { fromEnv: 'KEY_B' }, allowAll: true } },
}

async function hostWithMemory(spec, traits = LINE_0_1) {
  const host = new ModelHost({ a: spec })
  host.model.traits = traits
  expect(codes(await host.reconcile())).toEqual([])
  host.files('a').set('memory', 'kept')
  return { host, model: host.model, sandbox: host.model.sandboxes.get('a') }
}

function expectServing({ host, model }) {
  expect([host.files('a').get('memory'), model.serves(8642), model.violations]).toEqual(['kept', true, []])
}

test('on 0.1 a sandbox in Error is stopped and started, with no approval and no new sandbox', async () => {
  const it = await hostWithMemory({})
  it.model.shutDown(it.sandbox, 'Error')
  it.model.effects.length = 0
  expect(codes(await it.host.reconcile())).toEqual([])
  expect(it.model.effects.filter((each) => ['start', 'stop', 'delete'].includes(each))).toEqual([
    'start',
    'stop',
    'start',
  ])
  expect(it.model.sandboxes.get('a')).toBe(it.sandbox)
  expectServing(it)
})

test.each([
  ['manual', ['sandbox.unrecovered', 'sandbox.error']],
  ['onError', ['sandbox.unrecovered']],
])('where that fails, with replace: %s, a replacement follows only with approval', async (replace, problems) => {
  const it = await hostWithMemory({ replace })
  it.model.shutDown(Object.assign(it.sandbox, { beyondRecovery: true }), 'Error')
  expect(codes(await it.host.reconcile())).toEqual(problems)
  expect(it.model.sandboxes.get('a') === it.sandbox).toBe(replace === 'manual')
  await it.host.reconcile(ALLOW)
  expectServing(it)
})

test('a sandbox that keeps falling into Error is recovered three times an hour', async () => {
  const { host, model, sandbox } = await hostWithMemory({})
  const outcomes = []
  for (let round = 0; round < 4; round++) {
    model.shutDown(sandbox, 'Error')
    model.now += 200_000
    outcomes.push(codes(await host.reconcile()))
  }
  expect(outcomes).toEqual([[], [], [], ['sandbox.error']])
})

test('a gateway that was set up anew is offered a rescue, which survives a kill after any effect', async () => {
  for (let at = 0, result = 'crashed'; result === 'crashed'; at += STRIDE) {
    const it = await hostWithMemory({ ...TELEGRAM, replace: 'auto' }, {})
    it.model.renewGateway()
    expect(await it.host.reconcile()).toMatchObject({ steps: [], problems: [{ code: 'sandbox.disagreement' }] })
    let left = at
    it.model.fate = (_, isEffect) => (isEffect && left-- === 0 ? 'crash-after' : undefined)
    result = await it.host.reconcile(ALLOW)
    expect(codes(await it.host.reconcile(ALLOW))).toEqual([])
    expect(it.model.sandboxes.get('a').orphaned).toBeUndefined()
    expectServing(it)
  }
})

test('a sandbox that its gateway no longer knows can be destroyed, with a final snapshot', async () => {
  const { host, model } = await hostWithMemory({}, {})
  model.renewGateway()
  expect(codes(await host.destroy('a', true))).toEqual([])
  expect([model.sandboxes.size, model.snapshots.at(-1).files.get('memory')]).toEqual([0, 'kept'])
})

test("after a change of the gateway's credential key, the credential is stored again before the agent starts", async () => {
  const it = await hostWithMemory(TELEGRAM)
  it.model.changeCredentialKey()
  const { KEY_B, ...without } = it.host.env
  it.host.env = without
  expect(codes(await it.host.plan())).toContain('credential.lost')
  it.host.env.KEY_B = KEY_B
  expect(kinds(await it.host.reconcile())).toEqual([
    'credential.put',
    'credentials.await',
    'agent.start',
    'forward.start',
  ])
  expect(it.host.agent('a').secrets).toEqual({ TELEGRAM_BOT_TOKEN: KEY_B })
})

test('under a gateway-wide policy none is set, and the agent is still healed', async () => {
  const it = await hostWithMemory({})
  it.model.globalPolicy = true
  delete it.sandbox.inside.processes.api
  const result = await it.host.reconcile()
  expect([kinds(result), codes(result)]).toEqual([['agent.start'], ['policy.global']])
  expectServing(it)
})

test.each([
  ['Telegram on 0.0', TELEGRAM, {}, 0],
  ['Telegram on 0.1', TELEGRAM, LINE_0_1, 1],
  ['Slack on 0.0', SLACK, {}, 2],
])(
  "the first release's profiles for %s are updated where they must be, and nothing restarts",
  async (_, spec, traits, count) => {
    const { host, model } = await hostWithMemory(spec, traits)
    const registry = JSON.parse(model.disk.get('registry.json'))
    delete registry.sandboxes.a.profiles
    model.disk.set('registry.json', JSON.stringify(registry))
    const agent = host.agent('a')
    expect(kinds(await host.reconcile())).toEqual(Array(count).fill('credential.describe'))
    expect(kinds(await host.reconcile())).toEqual([])
    expect(host.agent('a')).toBe(agent)
  },
)

test('a tunnel whose arguments name no sandbox is ours by our record, or by the list, and otherwise is not', async () => {
  const host = await settledHost({ a: {} })
  const { tunnels, rows } = host.model
  const tunnel = tunnels.get(8642)
  delete tunnel.sandboxId
  rows.clear()
  expect(await host.plan()).toMatchObject({ steps: [], problems: [] })
  tunnel.pid += 1000
  expect(await host.plan()).toMatchObject({ steps: [], problems: [{ code: 'forward.conflict' }] })
  rows.set(8642, 'a')
  expect(await host.plan()).toMatchObject({ steps: [], problems: [] })
  tunnel.sandboxId = 'of-another-gateway'
  expect(await host.plan()).toMatchObject({ steps: [], problems: [{ code: 'forward.conflict' }] })
})

test('arguments alone do not make a process ours, once we have recorded the tunnel of its port', async () => {
  const host = await settledHost({ a: {} })
  host.model.rows.clear()
  host.model.tunnels.get(8642).pid += 1000
  expect(await host.plan()).toMatchObject({ steps: [], problems: [{ code: 'forward.conflict' }] })
})
