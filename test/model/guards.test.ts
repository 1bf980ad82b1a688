// Narrow cases of the rules, each of which one wrong condition would break.
import { expect, test } from 'vitest'
import { settledPorts } from '../../reconcilers/fleet/allocate.ts'
import { unusedCredentials } from '../../reconcilers/concerns/credentials.ts'
import { discard } from '../../reconcilers/concerns/replace.ts'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import { planForwards } from '../../reconcilers/planner/plan-stored.ts'
import { present } from '../../reconcilers/model/observation.ts'
import { ALLOW, INFERENCE, PLAIN } from '../plans/situation.ts'
import { codes, kinds } from '../support/project.ts'
import { ModelHost, settledHost } from './host.ts'
import { remembering, stateOf } from './memory.ts'

test('a restore that is cut short is known to be so, and is finished before the agent starts', async () => {
  const host = await remembering({ a: {} })
  host.model.snapshots.push({ sandbox: 'a', file: 'old', files: new Map([['memory', 'older']]) })
  host.doom('unpack', 'crash-after')
  await host.restore('a', 'old')
  expect(kinds(await host.reconcile())).toEqual(['snapshot.restore', 'agent.start'])
  expect([host.files('a').get('memory'), host.model.violations]).toEqual(['older', []])
})

test.each([
  ['its agent answers', ({ sandbox }) => (sandbox.inside.processes.api = { port: 8642 })],
  ['its launch is long past', ({ model }) => (model.now += 700_000)],
])('a sandbox that failed its replacement is not thrown away once %s', async (_, happen) => {
  const host = await remembering({ a: PLAIN })
  host.specs.a = { image: 'broken:1' }
  host.model.fate = () => (host.model.registry().a.failed ? 'crash-before' : undefined)
  await host.reconcile(ALLOW)
  host.doom('nothing')
  host.model.now += 600_000
  expect(kinds(await host.plan())).not.toContain('workspace.save')
  happen({ model: host.model, sandbox: host.model.sandboxes.get('a') })
  expect(kinds(await host.plan())).toEqual(expect.arrayContaining(['snapshot.create', 'workspace.save']))
})

test('a sandbox whose launch was not seen to end is copied, not thrown away, by the next replacement', async () => {
  const host = await remembering({ a: PLAIN })
  host.specs.a = { image: 'plain:2' }
  host.doom('launch', 'crash-after')
  await host.reconcile(ALLOW)
  host.files('a').set('memory', 'learnt unseen')
  delete host.model.sandboxes.get('a').inside.processes.api
  host.specs.a = { image: 'plain:2', resources: { cpu: 1 } }
  await host.reconcile(ALLOW)
  expect(stateOf(host)).toEqual(['plain:2', 'learnt unseen', true])
})

test('while the carried copy is all that there is, the agent cannot change', async () => {
  const host = await remembering({ a: PLAIN })
  host.specs.a = { image: 'plain:2' }
  host.doom('delete', 'crash-after')
  await host.reconcile(ALLOW)
  for (const change of [{ agent: 'echo' }, { adopt: true }]) {
    host.specs.a = { image: 'plain:2', ...change }
    expect(codes(await host.plan(ALLOW))[0]).toBe(change.adopt ? 'adopt.ours' : 'sandbox.immovable')
  }
})

test.each([
  ['is gone', (host) => host.model.sandboxes.clear(), { a: {} }],
  ['is not recorded yet', (host) => (host.doom('create', 'crash-after'), (host.specs.a = {}), host.reconcile()), {}],
])('a sandbox of ours that %s is not adopted', async (_, happen, specs) => {
  const host = await settledHost(specs)
  await happen(host)
  host.specs.a = { adopt: true }
  expect(codes(await host.plan())[0]).toBe('adopt.ours')
})

test("a stranger under the name of a create that failed is not made ours by a spec's word to adopt", async () => {
  const host = new ModelHost({ a: PLAIN })
  host.doom('create')
  await host.reconcile()
  host.addForeign('a', 8642).supervised = undefined
  host.specs.a = { adopt: true, ports: { api: 8642 }, env: {} }
  host.adjust = (loaded) => ({ ...loaded, spec: { ...loaded.spec, serverKey: { fromEnv: 'UNSET' } } })
  expect(await host.reconcile(ALLOW)).toMatchObject({
    steps: [],
    problems: [{ code: 'secret.needed' }, { code: 'sandbox.foreign' }],
  })
})

test('a gateway that is down stalls nothing, and a change of terms gives no new budget', async () => {
  const host = await settledHost({ a: {} })
  host.doom('list', 'fail', Infinity)
  expect((await host.reconcile()).steps).toEqual([])
  host.doom('nothing')
  delete host.model.sandboxes.get('a').inside.processes.api
  await host.reconcile()
  host.specs.a = { protect: true }
  await host.reconcile()
  expect(host.model.registry().a.heals).toHaveLength(1)
})

test('a copy that keeps being started spends the budget', async () => {
  const host = await settledHost({ a: {} })
  for (let crash = 0; crash < 5; crash++) {
    delete host.model.sandboxes.get('a').inside.processes.api
    await host.reconcile()
  }
  host.model.sandboxes.get('a').inside.stray = { pid: 9, startTime: '9', uid: 0 }
  expect(kinds(await host.reconcile())).toEqual(['heal.stall'])
})

test('while a Stalled sandbox has not proven its spec, the old provider and the carried copy stay', async () => {
  const host = await settledHost({ a: { inference: INFERENCE } })
  host.specs.a = {}
  host.doom('detach', 'crash-before')
  await host.reconcile()
  const [{ resolvedSpec, view }] = (await host.plan()).planned
  const target = { ...resolvedSpec, ports: view.record.ports }
  const carrying = { ...view, record: { ...view.record, carry: {} } }
  expect(
    [unusedCredentials({ target, view }), discard({ target, view: carrying })].map(({ value }) => value.steps),
  ).toEqual([[], []])
})

test('a provider that leaves takes only its own trace out of the registry, and a server key is stored', async () => {
  const other = { credentials: { GH: { fromEnv: 'KEY_B', hosts: ['a.test'] } }, serverKey: { fromEnv: 'SERVER_KEY' } }
  const host = await settledHost({ a: { inference: INFERENCE, ...other } })
  host.specs.a = other
  await host.reconcile()
  const { credentials, owned } = host.model.registry().a
  const { attached } = host.model.sandboxes.get('a')
  expect([Object.keys(credentials), owned.providers, host.agent('a').environment.serverKey]).toEqual([
    attached,
    attached,
    host.env.SERVER_KEY,
  ])
})

test('two sandboxes may share a model key, and the pin of a paused one is kept clear', async () => {
  const host = new ModelHost({
    a: { inference: INFERENCE },
    b: { inference: INFERENCE },
    c: { paused: true, ports: { api: 8642 } },
  })
  expect([codes(await host.reconcile()), host.agent('a').port]).toEqual([['sandbox.paused'], 8643])
})

test('no forward is started on a port that is not recorded, or for a sandbox that should not run', async () => {
  const host = await settledHost({ a: { ports: { dashboard: 'auto' } } })
  host.model.tunnels.clear()
  const [{ view }] = (await host.plan()).planned
  const target = lastAppliedTarget(view)
  const moved = { ...view, record: { ...view.record, ports: { ...target.ports, api: 8650 } } }
  const foreign = { ...view, sandbox: present({ ...view.sandbox.value, owner: 'foreign' }) }
  const plans = [
    planForwards(target, view),
    planForwards(target, moved),
    planForwards(target, foreign),
    planForwards({ ...target, running: false }, view),
  ]
  expect(plans.map(({ steps }) => steps.length)).toEqual([2, 0, 0, 0])
})

test('a refusal that is not about an unfit new sandbox marks no spec as failed', async () => {
  const host = await remembering({ a: PLAIN })
  host.specs.a = { image: 'plain:2', replace: 'auto', providers: ['missing'] }
  host.model.shutDown(host.model.sandboxes.get('a'), 'Error')
  expect(kinds(await host.reconcile())).not.toContain('spec.fail')
  expect(stateOf(host)).toEqual(['plain:1', 'of a', true])
})

test('a read-only configuration is changed, and is locked again', async () => {
  const host = await settledHost({ a: { readOnlyConfig: true } })
  host.specs.a = { readOnlyConfig: true, agentConfig: { x: 1 } }
  expect([codes(await host.reconcile()), host.model.sandboxes.get('a').inside.shield]).toEqual([[], 'on'])
  host.model.shutDown(host.model.sandboxes.get('a'), 'Stopped')
  expect(kinds(await host.reconcile())).toEqual(['sandbox.start', 'marker.publish', 'agent.start', 'forward.start'])
})

test('ports are settled only once all have served, and while no pin moves them', () => {
  const settledWith = (ports, served) => settledPorts({ ports }, { ports: { api: 1, web: 2 }, served })
  expect([settledWith({ api: {} }, [1]), settledWith({ api: { pinned: 1 }, web: {} }, [1, 2])]).toEqual([
    { api: 1 },
    { api: 1, web: 2 },
  ])
  expect([
    settledWith({ api: {}, web: {} }, [1]),
    settledWith({ api: { pinned: 2 } }, [1, 2]),
    settledWith({ more: {} }, [1]),
  ]).toEqual(Array(3).fill(undefined))
})

test('a launch that a new spec asks for spends no budget, and a stall of a lower layer does not outlast it', async () => {
  const host = await settledHost({ a: {} })
  const sandbox = Object.assign(host.model.sandboxes.get('a'), { phase: 'Provisioning', signals: ['token-expired'] })
  await host.reconcile()
  Object.assign(sandbox, { phase: 'Ready' }).inside.processes = {}
  expect(kinds(await host.reconcile())).toEqual(['heal.clear', 'agent.start'])
  sandbox.inside.processes = {}
  host.specs.a = { env: { A: 'b' } }
  await host.reconcile()
  expect(host.model.registry().a.restarts).toBe(1)
})

test('a revived sandbox is recorded with the image that it had, though its tag has moved', async () => {
  const host = await settledHost({ a: PLAIN })
  host.model.disk.set('registry.json', host.model.disk.get('registry.json').replace('id-plain:1', 'id-before'))
  host.model.shutDown(host.model.sandboxes.get('a'), 'Error')
  await host.reconcile(ALLOW)
  expect(host.model.registry().a.sandbox.image).toEqual({ tag: 'plain:1', id: 'id-before' })
})

test('the wait for new placeholders counts from when a slow attach ended', async () => {
  const host = await settledHost({ a: {} })
  host.specs.a = { providers: ['shared'] }
  host.model.fate = (call) => void (call === 'attach' && (host.model.now += 60_000))
  await host.reconcile()
  expect(host.agent('a').secrets).toEqual({ SHARED_KEY: 'theirs' })
})

test("a restore writes the spec's files again before the agent starts", async () => {
  const host = await settledHost({ a: { files: { x: 'of the spec' } } })
  host.model.snapshots.push({ sandbox: 'a', file: 'old', files: new Map([['x', 'older']]) })
  const { ran } = await host.restore('a', 'old')
  expect(ran.map(({ step }) => step.kind).slice(-3)).toEqual(['snapshot.restore', 'files.write', 'agent.start'])
  expect(host.files('a').get('x')).toBe('of the spec')
})
