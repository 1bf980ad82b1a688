import { expect, test } from 'vitest'
import { codes } from '../support/project.ts'
import { ModelHost, settledHost } from './host.ts'

async function adopting(spec = {}) {
  const host = new ModelHost({ a: { adopt: true, ...spec } })
  const sandbox = host.addForeign('a', 8645)
  expect(codes(await host.reconcile())).toEqual([])
  return { host, sandbox, model: host.model }
}

test('an adopted sandbox is bound by id, gets the forward and the snapshots that it lacks, and nothing else', async () => {
  const { host, sandbox, model } = await adopting({ snapshots: { every: '6h' } })
  expect(model.registry().a).toMatchObject({ sandbox: { id: sandbox.id }, ports: { api: 8645 } })
  expect([model.effects.filter((effect) => !effect.startsWith('disk.')), model.violations]).toEqual([
    ['startForward', 'snapshot'],
    [],
  ])
  expect((await host.reconcile()).steps).toEqual([])
})

test.each([
  ['is stopped', ({ model, sandbox }) => model.shutDown(sandbox, 'Stopped'), 'adopt.not-running'],
  ['is in Error', ({ model, sandbox }) => model.shutDown(sandbox, 'Error'), 'adopt.not-running'],
  ['is deleted', ({ model }) => model.sandboxes.clear(), 'adopt.missing'],
  ['is made anew', ({ host }) => host.addForeign('a', 8645), 'adopt.replaced'],
  ['announces another port', ({ sandbox }) => (sandbox.supervised = 8646), 'adopt.port'],
])('one that %s is reported, and is never started, replaced or created', async (_, happen, code) => {
  const it = await adopting({ replace: 'auto' })
  happen(it)
  expect(await it.host.reconcile({ allowReplace: true })).toMatchObject({
    steps: [],
    problems: [{ code, severity: 'error' }],
  })
})

test('without its word to adopt, or with running: false, it is not taken over and not stopped', async () => {
  const { host, model } = await adopting()
  host.specs.a = {}
  expect(await host.reconcile({ allowReplace: true })).toMatchObject({ steps: [], problems: [{ code: 'adopt.kept' }] })
  host.specs.a = { adopt: true, running: false }
  expect(await host.reconcile()).toMatchObject({
    steps: [{ kind: 'spec.accept' }],
    problems: [{ code: 'adopt.running' }],
  })
  await host.destroy('a', true)
  expect([model.registry(), model.serves(8645), model.violations]).toEqual([{}, true, []])
})

test('forwards that its spec never named stay, and a broken one of its own is replaced', async () => {
  const { host, model, sandbox } = await adopting()
  model.tunnels.set(3000, { sandboxId: sandbox.id, name: 'a', bind: '127.0.0.1', pid: 1 })
  model.tunnels.get(8645).broken = true
  expect((await host.reconcile()).steps).toMatchObject([
    { kind: 'forward.stop', port: 8645 },
    { kind: 'forward.start', port: 8645 },
  ])
})

test('a sandbox of ours cannot be adopted, nor one whose port is ours', async () => {
  const host = await settledHost({ a: {} })
  host.addForeign('b', 8642)
  host.specs = { a: { adopt: true }, b: { adopt: true } }
  expect(await host.reconcile()).toMatchObject({
    steps: [],
    problems: [{ code: 'adopt.ours' }, { code: 'ports.taken' }],
  })
})

test.each(['Error', 'gone'])(
  'a sandbox that has moved to another host, and is %s here, is not made anew',
  async (state) => {
    const host = await settledHost({ a: { replace: 'auto' } })
    host.model.shutDown(host.model.sandboxes.get('a'), 'Error')
    if (state === 'gone') host.model.sandboxes.clear()
    host.specs.a = { host: 'other' }
    expect(await host.reconcile({ allowReplace: true })).toMatchObject({
      steps: [{ kind: 'spec.accept' }],
      problems: [{ code: 'sandbox.moved', severity: 'warning' }],
    })
  },
)
