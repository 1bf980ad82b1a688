import { expect, test } from 'vitest'
import { codes, kinds } from '../support/project.ts'
import { ModelHost, settledHost } from './host.ts'

test('while the gateway lists nothing but the container exists, nothing is created or freed', async () => {
  const host = await settledHost({ a: {} })
  const before = host.model.registry()
  host.model.unlisted = true
  expect(await host.reconcile()).toMatchObject({ steps: [], problems: [{ code: 'sandbox.disagreement' }] })
  expect((await host.destroy('a')).problems).toMatchObject([{ code: 'sandbox.disagreement' }])
  expect(host.model.registry()).toEqual(before)
})

test('after a reboot the agent is launched once, and forwarded', async () => {
  const host = await settledHost({ a: {} })
  host.model.sandboxes.get('a').inside.processes = {}
  host.model.tunnels.clear()
  expect(kinds(await host.reconcile())).toEqual(['agent.start', 'forward.start'])
  expect(host.model.serves(8642)).toBe(true)
})

test('while the engine is silent, only what needs no engine goes on', async () => {
  const host = await settledHost({ a: {} })
  host.model.tunnels.clear()
  host.specs.b = {}
  host.doom('containers', 'fail', Infinity)
  expect(await host.reconcile()).toMatchObject({
    steps: [{ sandbox: 'a', kind: 'forward.start' }],
    problems: [{ sandbox: 'b' }],
  })
})

test('when every exec fails, the agent is not restarted', async () => {
  const host = await settledHost({ a: {} })
  host.specs.a = { env: { TZ: 'UTC' } }
  host.doom('inspect', 'fail', Infinity)
  expect(await host.reconcile()).toMatchObject({ steps: [], problems: [{ code: 'model.fault' }] })
})

test.each(['Error', 'Provisioning'])(
  'a record of ours in %s is cleared away if it never held data, and only then',
  async (phase) => {
    const fresh = new ModelHost({ a: {} })
    fresh.doom('create', 'crash-after')
    expect(await fresh.reconcile()).toBe('crashed')
    Object.assign(fresh.model.sandboxes.get('a'), { phase, container: undefined })
    expect(kinds(await fresh.reconcile()).slice(0, 2)).toEqual(['sandbox.delete', 'sandbox.create'])

    const used = await settledHost({ a: {} })
    used.model.shutDown(used.model.sandboxes.get('a'), phase)
    expect(await used.reconcile()).toMatchObject({ steps: [], problems: [{ severity: 'error' }] })
  },
)

test('a sandbox that was deleted and made again by hand under our name is left alone, by destroy too', async () => {
  const host = await settledHost({ a: {} })
  host.model.shutDown(host.model.sandboxes.get('a'), 'Deleting')
  host.addForeign('a')
  expect(await host.reconcile()).toMatchObject({ steps: [], problems: [{ code: 'sandbox.foreign' }] })
  await host.destroy('a')
  expect([host.model.registry(), host.model.sandboxes.size, host.model.violations]).toEqual([{}, 1, []])
})

test('with the state folder lost, nothing is created or touched', async () => {
  const host = await settledHost({ a: {} })
  host.model.disk.clear()
  expect(await host.reconcile()).toMatchObject({ steps: [], problems: [{ code: 'sandbox.unregistered' }] })
})

test('an upgrade of sandkeeper, with a new Dockerfile and a newer default release, asks for no new sandbox', async () => {
  const host = await settledHost({ a: {} })
  host.adjust = (loaded) => ({
    ...loaded,
    buildContext: { path: '/new', digest: 'dockerfile-2' },
    agent: {
      ...loaded.agent,
      builtIn: { version: '9.9.9' },
      getVariant: undefined,
      manifest: { ...loaded.agent.manifest, readablePaths: ['/opt/more'] },
    },
  })
  const result = await host.reconcile()
  expect([kinds(result), codes(result)]).toEqual([['spec.accept', 'spec.commit'], []])
  expect(host.model.registry().a.sandbox.image.version).toBe('v1.0.8')
})

test('a change that needs a new sandbox is shown and blocked, while the old one is still looked after', async () => {
  const host = await settledHost({ a: { image: 'plain:1' } })
  host.specs.a = { image: 'plain:2', env: { TZ: 'UTC' } }
  host.model.tunnels.clear()
  const result = await host.reconcile()
  expect([kinds(result), codes(result)]).toEqual([['forward.start'], ['sandbox.needs-replace']])
  expect(result.planned[0].plan.blocked.changes).toEqual([{ what: 'image', before: 'plain:1', after: 'plain:2' }])
})

test('a spec that the agent fails on is rolled back, and is Stalled until it changes', async () => {
  const host = await settledHost({ a: { env: { TZ: 'UTC' } } })
  host.specs.a = { env: { FATAL: '1' }, network: { allow: ['pypi.test'] } }
  expect(codes(await host.reconcile())).toEqual(['agent.exited', 'spec.stalled'])
  expect(host.agent('a').environment.literal).toEqual({ TZ: 'UTC' })
  expect(host.model.sandboxes.get('a').policy.network_policies).toEqual({})

  delete host.model.sandboxes.get('a').inside.processes.api
  const again = await host.reconcile()
  expect([kinds(again), codes(again), host.agent('a').environment.literal]).toEqual([
    ['agent.start'],
    ['spec.stalled'],
    { TZ: 'UTC' },
  ])
  host.specs.a = { env: { TZ: 'CET' } }
  expect([codes(await host.reconcile()), host.agent('a').environment.literal]).toEqual([[], { TZ: 'CET' }])
})

test("however quickly the spec changes, Hermes's limit of five starts in two minutes holds, and the wait is not downtime", async () => {
  const host = await settledHost({ a: {} })
  const starts = []
  for (let change = 0; change < 12; change++) {
    host.specs.a = { env: { N: `${change}` } }
    const steps = kinds(await host.reconcile())
    if (steps.includes('agent.pace')) expect(steps.indexOf('agent.pace')).toBeLessThan(steps.indexOf('agent.stop'))
    starts.push(host.agent('a').since)
  }
  for (const start of starts)
    expect(starts.filter((each) => each >= start && each <= start + 120_000).length).toBeLessThanOrEqual(5)
  expect(starts[3]).toBe(starts[0])
})

test('what drifted while a sandbox was stopped is undone before its agent starts', async () => {
  const host = await settledHost({ a: {} })
  const sandbox = host.model.sandboxes.get('a')
  host.model.shutDown(sandbox, 'Stopped')
  sandbox.inside.files.set('.env', 'API_SERVER_PORT=1\n')
  expect(kinds(await host.reconcile())).toEqual(['sandbox.start', 'env.disarm', 'agent.start', 'forward.start'])
})

test('an interrupted destroy is finished, and a journal without its row brings nothing back', async () => {
  const host = await settledHost({ a: {} })
  host.model.mayLose = () => true
  host.doom('delete', 'crash-before')
  await host.destroy('a')
  expect(kinds(await host.plan())).toEqual(['sandbox.delete', 'record.remove'])
  host.doom('disk.remove sandboxes/a', 'crash-before')
  await host.destroy('a')
  host.specs = {}
  expect(host.model.disk.has('sandboxes/a/journal.json')).toBe(true)
  expect([await host.reconcile(), host.model.sandboxes.size]).toMatchObject([{ steps: [], problems: [] }, 0])
})

test('a paused sandbox is reported, and nothing in it changes', async () => {
  const host = await settledHost({ a: {} })
  host.specs.a = { paused: true, env: { TZ: 'UTC' } }
  host.model.tunnels.clear()
  expect(await host.reconcile()).toMatchObject({
    steps: [{ kind: 'spec.accept' }],
    problems: [{ code: 'sandbox.paused', severity: 'warning' }],
  })
  expect([host.model.tunnels.size, host.agent('a').environment.literal]).toEqual([0, {}])
})

test('a sandbox that is made again after a destroy begins a new lineage, even if the clock has not moved', async () => {
  const host = await settledHost({ a: { snapshots: { every: '6h', keep: 1 } } })
  const { lineage } = host.model.registry().a
  const [{ taken }] = host.model.snapshots
  await host.destroy('a')
  host.model.now = taken
  await host.reconcile()
  expect(host.model.registry().a.lineage.id).not.toBe(lineage.id)
})
