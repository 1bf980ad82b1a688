import { expect, test } from 'vitest'
import { emptyPlan } from '../../reconcilers/planner/pipeline.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import { ALLOW, PLAIN } from '../plans/situation.ts'
import { codes, kinds } from '../support/project.ts'
import { breakIt, remembering, stateOf } from './memory.ts'

test('a replacement checks, stops, carries out, and only then deletes', async () => {
  const host = await remembering({ a: { image: 'plain:1' } })
  const key = host.agent('a').environment.serverKey
  host.specs.a = { image: 'plain:2', replace: 'auto' }
  expect(kinds(await host.reconcile())).toEqual([
    ...[
      'spec.accept',
      'agent.stop',
      'workspace.save',
      'forward.stop',
      'sandbox.delete',
      'sandbox.create',
      'workspace.restore',
    ],
    ...['marker.publish', 'agent.start', 'spec.commit', 'forward.start', 'workspace.discard'],
  ])
  expect([stateOf(host), host.agent('a').environment.serverKey, host.model.carried.size]).toEqual([
    ['plain:2', 'of a', true],
    key,
    0,
  ])
})

test.each([
  ['an image that cannot be had', { image: 'absent:1' }, 'image.missing'],
  ['a secret that this shell lacks', { image: 'plain:2', env: { X: { fromEnv: 'UNSET' } } }, 'secret.needed'],
  ['a port that is taken', { image: 'plain:2', ports: { api: 8650 } }, 'ports.taken'],
  ['another agent', { agent: 'echo' }, 'sandbox.immovable'],
])('%s is refused before the old sandbox is touched', async (_, spec, code) => {
  const host = await remembering({ a: { image: 'plain:1' } })
  const { pid } = host.agent('a')
  host.model.foreignPorts.add(8650)
  host.specs.a = spec
  expect([codes(await host.reconcile(ALLOW))[0], host.agent('a').pid]).toEqual([code, pid])
})

test('with no verified copy, nothing is deleted', async () => {
  const host = await remembering({ a: { image: 'plain:1' }, b: { replace: 'onError' } })
  host.specs.a = { image: 'plain:2' }
  breakIt(host, 'b')
  host.doom('saveWorkspace', 'fail', Infinity)
  expect(kinds(await host.reconcile(ALLOW))).not.toContain('sandbox.delete')
  expect([stateOf(host), host.files('b').get('memory')]).toEqual([['plain:1', 'of a', true], 'of b'])
})

test('a fleet is replaced one at a time, and halts at the first failure until that spec changes', async () => {
  const all = (image) => ({ a: { image }, b: { image }, c: { image } })
  const host = await remembering(all('plain:1'))
  host.specs = all('broken:1')
  expect(codes(await host.reconcile(ALLOW)).sort()).toEqual([
    'agent.exited',
    'replace.halted',
    'replace.halted',
    'spec.stalled',
  ])
  expect((await host.reconcile(ALLOW)).steps).toEqual([])

  host.specs = all('plain:2')
  let mostDown = 0
  host.model.fate = () =>
    void (mostDown = Math.max(mostDown, ['a', 'b', 'c'].filter((name) => !host.agent(name)).length))
  expect([codes(await host.reconcile(ALLOW)), mostDown]).toEqual([[], 1])
})

test('a sandbox in Error is reported with the way to rescue it, and is not recreated while its agent serves', async () => {
  const host = await remembering({ a: { image: 'plain:1' } })
  breakIt(host)
  expect(await host.reconcile()).toMatchObject({
    steps: [],
    problems: [{ code: 'sandbox.error', next: expect.stringContaining('--allow-replace') }],
  })
  await host.reconcile(ALLOW)
  expect(stateOf(host)).toEqual(['plain:1', 'of a', true])

  host.specs.a = { image: 'plain:1', replace: 'onError' }
  host.model.sandboxes.get('a').phase = 'Error'
  expect(await host.reconcile()).toMatchObject({
    steps: [],
    problems: [{ message: expect.stringContaining('still serves') }],
  })
})

test('onError revives, but consents to no new image, and has a budget', async () => {
  const host = await remembering({ a: { image: 'plain:1', replace: 'onError' } })
  host.specs.a = { image: 'plain:2', replace: 'onError' }
  for (let revival = 0; revival < 3; revival++) {
    breakIt(host)
    expect([codes(await host.reconcile()), stateOf(host)]).toEqual([
      ['sandbox.needs-replace'],
      ['plain:1', 'of a', true],
    ])
  }
  breakIt(host)
  expect(await host.reconcile()).toMatchObject({
    steps: [{ kind: 'heal.stall' }],
    problems: [{}, { code: 'revive.budget' }],
  })
})

test('snapshots follow their schedule', async () => {
  const host = await remembering({ a: { snapshots: { every: '6h' } } })
  expect([host.model.snapshots.length, kinds(await host.reconcile())]).toEqual([1, []])
  host.model.now += 5 * 3_600_000
  expect(kinds(await host.reconcile())).toEqual(['snapshot.create'])
})

test('a clone gets its ports before anything else, its own key, and the data once', async () => {
  const host = await remembering({ a: {} })
  host.specs.b = { cloneFrom: { sandbox: 'a' } }
  expect(await host.reconcile()).toMatchObject({ steps: [], problems: [{ code: 'clone.no-snapshot' }] })
  host.model.snapshots.push({ sandbox: 'a', file: 'base', occasion: 'manual', files: host.files('a') })
  await host.reconcile()
  expect([host.files('b').get('memory'), host.agent('b').port]).toEqual(['of a', 8643])
  expect(host.agent('b').environment.serverKey).not.toBe(host.agent('a').environment.serverKey)
  host.model.shutDown(host.model.sandboxes.get('b'), 'Stopped')
  expect(await host.reconcile()).toMatchObject({
    steps: [{ kind: 'sandbox.start' }, {}, {}, { kind: 'forward.start', port: 8643 }],
  })
})

test('a destroy whose snapshot fails is called off, and a protected sandbox is refused', async () => {
  const host = await remembering({ a: {}, b: { protect: true } })
  host.doom('snapshot')
  expect(codes(await host.destroy('a', true))).toEqual(['model.fault'])
  expect(codes(await host.destroy('b'))).toEqual(['sandbox.protected'])
  expect([kinds(await host.reconcile()), host.model.sandboxes.size]).toEqual([[], 2])
})

test('a bad image whose failure nobody saw is reverted, and the data from before it is kept in a snapshot', async () => {
  const host = await remembering({ a: { image: 'plain:1' } })
  host.specs.a = { image: 'broken:1' }
  host.doom('launch', 'crash-after')
  await host.reconcile(ALLOW)
  host.specs.a = { image: 'plain:1' }
  expect(codes(await host.reconcile(ALLOW))).toEqual([])
  expect(host.model.snapshots.map(({ files }) => files.get('memory'))).toEqual(['of a'])
})

test('after a rollback that was cut short, a mended spec starts from the copy', async () => {
  const host = await remembering({ a: { image: 'plain:1' } })
  host.specs.a = { image: 'broken:1' }
  host.model.fate = (call) =>
    call === 'delete' && host.model.sandboxes.get('a').image === 'broken:1' ? 'crash-before' : undefined
  await host.reconcile(ALLOW)
  host.doom('nothing')
  host.specs.a = { image: 'plain:2' }
  expect([codes(await host.reconcile()), stateOf(host)]).toEqual([[], ['plain:2', 'of a', true]])
})

test('an interrupted destroy whose agent ran on takes a new final snapshot', async () => {
  const host = await remembering({ a: {} })
  host.doom('stopForward', 'crash-before')
  await host.destroy('a', true)
  host.files('a').set('memory', 'newer')
  await host.reconcile()
  expect(host.model.snapshots.map(({ files }) => files.get('memory'))).toEqual(['of a', 'newer'])
})

test('a plan that is made anew after the wait for its turn is vetted too', async () => {
  const host = await remembering({ a: { image: 'plain:1' } })
  host.specs.a = { image: 'plain:2' }
  const vet = (plan) => {
    if (plan.steps.some(({ kind }) => kind === 'sandbox.start'))
      return emptyPlan('a', problem('plan.stale', 'it differs'))
    host.model.shutDown(host.model.sandboxes.get('a'), 'Stopped')
    return plan
  }
  const result = await host.reconcile({ ...ALLOW, vet })
  expect([kinds(result), codes(result)]).toEqual([[], ['plan.stale']])
})

test.each([
  ['that had left the spec is taken out again', { x: 'ours' }, {}, undefined],
  ["that the failed spec took over is the agent's own again", {}, { x: 'ours' }, 'its own'],
])('when the copy comes back a second time, a file %s', async (_, before, during, expected) => {
  const host = await remembering({ a: { ...PLAIN, files: before } })
  if (expected) host.files('a').set('x', expected)
  host.specs.a = { image: 'broken:1', files: during }
  host.model.fate = (call) =>
    call === 'delete' && host.model.sandboxes.get('a').image === 'broken:1' ? 'crash-after' : undefined
  await host.reconcile(ALLOW)
  host.specs.a = PLAIN
  await host.reconcile()
  expect([host.files('a').get('x'), stateOf(host)]).toEqual([expected, ['plain:1', 'of a', true]])
})
