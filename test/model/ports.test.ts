import { expect, test } from 'vitest'
import { conditionsOf } from '../../reconcilers/status/conditions.ts'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import { codes, kinds } from '../support/project.ts'
import { ModelHost, settledHost } from './host.ts'

const portsOf = (host) =>
  Object.fromEntries(Object.entries(host.model.registry()).map(([name, { ports }]) => [name, ports]))

test('a second sandbox gets its own API and dashboard ports, reserved together', async () => {
  const host = await settledHost({ b: { ports: { dashboard: 'auto' } } })
  host.specs.a = { ports: { dashboard: 'auto' } }
  const { steps } = await host.reconcile()
  expect(steps.filter(({ kind }) => kind === 'ports.reserve')).toMatchObject([
    { sandbox: 'a', ports: { api: 8643, dashboard: 18790 } },
  ])
  expect(portsOf(host).b).toEqual({ api: 8642, dashboard: 18789 })
})

test('automatic ports keep clear of listeners, of the forward list and of pins', async () => {
  const host = new ModelHost({ a: {}, z: { ports: { api: 8644 } } })
  host.model.foreignPorts.add(8642)
  host.model.rows.set(8643, 'stranger')
  await host.reconcile()
  expect(portsOf(host)).toEqual({ a: { api: 8645 }, z: { api: 8644 } })
})

test('a listener on 8642 never satisfies a sandbox that owns 8643', async () => {
  const host = await settledHost({ a: {}, b: {} })
  host.agent('b').port = 8642
  host.model.tunnels.get(8643).broken = true
  expect((await host.plan()).steps).toMatchObject([
    { sandbox: 'b', kind: 'agent.stop' },
    { sandbox: 'b', kind: 'agent.start', port: 8643 },
  ])
})

test('a port that is taken between its reservation and its forward moves on, unless it is pinned', async () => {
  for (const [api, expected, problems] of [
    ['auto', 8643, []],
    [8642, 8642, ['openshell.failed']],
  ]) {
    const host = new ModelHost({ a: { ports: { api } } })
    host.model.fate = (call) => void (call === 'startForward' && host.model.foreignPorts.add(8642))
    expect(codes(await host.reconcile())).toEqual(problems)
    expect([host.agent('a').port, host.model.sandboxes.get('a').inside.marker.port]).toEqual([expected, expected])
  }
})

test('a port that has served stays, even when a stranger takes it', async () => {
  const host = await settledHost({ a: {} })
  host.model.tunnels.clear()
  host.model.foreignPorts.add(8642)
  expect(await host.reconcile()).toMatchObject({ steps: [], problems: [{ code: 'forward.conflict' }] })
})

test('exhaustion creates nothing and lists the holders, while what exists is still healed', async () => {
  const host = await settledHost({ old: {} })
  for (let port = 8643; port < 8652; port++) host.model.foreignPorts.add(port)
  host.model.tunnels.clear()
  Object.assign(host.specs, { x: {}, y: {} })
  const result = await host.reconcile()
  expect([kinds(result), codes(result)]).toEqual([['forward.start'], ['ports.exhausted', 'ports.exhausted']])
  expect(result.problems[0].message).toMatch(/2 needed, 1 free.*8642 by sandbox old, 8643 by another process/)
  expect(Object.keys(portsOf(host))).toEqual(['old'])
})

test('a swap is refused with the way to do it, and that way works', async () => {
  const pins = (a, b) => ({ a: { ports: { api: a } }, b: { ports: { api: b } } })
  const host = await settledHost(pins(8642, 8643))
  host.specs = pins(8643, 8642)
  expect(await host.reconcile()).toMatchObject({
    steps: [],
    problems: [{ code: 'ports.taken', next: expect.stringContaining('two steps') }, {}],
  })
  for (const step of [pins(8650, 8643), pins(8650, 8642), pins(8643, 8642)]) {
    host.specs = step
    expect(codes(await host.reconcile())).toEqual([])
  }
  expect([host.agent('a').port, host.agent('b').port]).toEqual([8643, 8642])
})

test('a move whose new forward fails goes back, agent and marker and forward together', async () => {
  const host = await settledHost({ a: {} })
  host.specs.a = { ports: { api: 8650 } }
  host.doom('startForward')
  expect(codes(await host.reconcile())).toEqual(['model.fault', 'spec.rolled-back'])
  expect([portsOf(host).a.api, host.model.sandboxes.get('a').inside.marker.port, host.model.serves(8642)]).toEqual([
    8642,
    8642,
    true,
  ])
})

test("destroying one sandbox leaves another's forward, even on a port that it once had", async () => {
  const host = await settledHost({ a: {} })
  host.specs.a = { ports: { api: 8650 } }
  await host.reconcile()
  host.specs.b = {}
  await host.reconcile()
  host.model.mayLose = () => true
  await host.destroy('a')
  expect([portsOf(host), host.model.serves(8642), host.model.serves(8650)]).toEqual([{ b: { api: 8642 } }, true, false])
})

test('a new sandbox whose forward fails stays, and is forwarded by the next run', async () => {
  const host = new ModelHost({ a: {} })
  host.doom('startForward')
  expect(codes(await host.reconcile())).toEqual(['model.fault'])
  const [{ view }] = (await host.plan()).planned
  expect(conditionsOf(lastAppliedTarget(view), view)[0]).toMatchObject({
    type: 'Ready',
    status: 'False',
    reason: 'ForwardMissing',
  })
  expect(kinds(await host.reconcile())).toEqual(['forward.start'])
})

test('a port that cannot be bound counts as taken, although no socket table shows its holder', async () => {
  const host = new ModelHost({ a: {} })
  host.model.hiddenPorts.add(8642)
  expect([codes(await host.reconcile()), portsOf(host)]).toEqual([[], { a: { api: 8643 } }])
})

test('a sandbox that is created again gets the same port and bind address', async () => {
  const host = await settledHost({ a: {}, b: { ports: { api: { bind: '0.0.0.0' } } } })
  for (const sandbox of host.model.sandboxes.values()) host.model.shutDown(sandbox, 'Deleting')
  host.model.sandboxes.clear()
  expect(codes(await host.reconcile())).toEqual(['sandbox.vanished', 'sandbox.vanished'])
  expect([8642, 8643].map((port) => host.model.tunnels.get(port).bind)).toEqual(['127.0.0.1', '0.0.0.0'])
})
