// Starts and deletes that OpenShell 0.1 refuses, and creates that outlast its CLI.
import { errAsync } from 'neverthrow'
import { describe, expect, test } from 'vitest'
import { problem } from '../../reconcilers/model/problem.ts'
import { codes, kinds } from '../support/project.ts'
import { ModelHost } from './host.ts'
import { LINE_0_1 } from './model.ts'

async function createHost(spec) {
  const host = new ModelHost({ a: spec })
  host.model.traits = LINE_0_1
  expect(codes(await host.reconcile())).toEqual([])
  host.files('a').set('memory', 'kept')
  host.model.now += 3_600_000
  host.model.effects.length = 0
  return { host, model: host.model, sandbox: host.model.sandboxes.get('a') }
}

function expectServing({ host, model }) {
  expect([host.files('a').get('memory'), model.serves(8642), model.violations]).toEqual(['kept', true, []])
}

describe.each(['Error', 'Stopped'])('a sandbox in phase %s', (phase) => {
  test.each([
    'sandbox.pending',
    'sandbox.admission-denied',
    'openshell.rejected',
    'openshell.permission-denied',
    'gateway.busy',
  ])('whose start is refused with %s is reported and kept, and returns afterwards', async (code) => {
    const { host, model, sandbox } = await createHost({ replace: 'onError' })
    model.shutDown(Object.assign(sandbox, { startRefusal: code }), phase)
    for (const mode of [{}, { allowReplace: true }]) expect(codes(await host.reconcile(mode))).toEqual([code])
    expect(model.effects.filter((effect) => /delete|saveWorkspace/.test(effect))).toEqual([])
    delete sandbox.startRefusal
    expect([codes(await host.reconcile()), model.sandboxes.get('a') === sandbox]).toEqual([[], true])
    expectServing({ host, model })
  })

  test('that is not admitted can still be replaced by one of another shape, with its data', async () => {
    const { host, model, sandbox } = await createHost({})
    model.shutDown(Object.assign(sandbox, { startRefusal: 'sandbox.admission-denied' }), phase)
    host.specs.a = { image: 'plain:2' }
    expect(codes(await host.reconcile({ allowReplace: true }))).toEqual([])
    expectServing({ host, model })
  })
})

test('a sandbox with children is neither stopped nor copied for a replacement or a destroy', async () => {
  const { host, model, sandbox } = await createHost({ replace: 'auto' })
  host.addForeign('helper').parentId = sandbox.id
  host.specs.a.image = 'plain:2'
  expect(await host.reconcile()).toMatchObject({
    steps: [],
    problems: [{ code: 'sandbox.has-children', message: expect.stringContaining('helper') }],
  })
  expect(await host.destroy('a', true)).toMatchObject({ ran: [], problems: [{ code: 'sandbox.has-children' }] })
  expectServing({ host, model })
})

test('after a delete that the gateway refuses, the agent runs again in the same sandbox', async () => {
  const { host, model, sandbox } = await createHost({ replace: 'auto' })
  sandbox.deleteRefusal = 'sandbox.has-children'
  host.specs.a.image = 'plain:2'
  expect(codes(await host.reconcile())).toEqual(['sandbox.has-children', 'spec.stalled'])
  expect([model.sandboxes.get('a') === sandbox, model.carried.has('a')]).toEqual([true, false])
  expectServing({ host, model })
})

describe('a slow create', () => {
  const DEADLINE_MS = 1_800_000

  /** The gateway leaves the new sandbox in Provisioning, and moves it to `phase` after `durationMs`. */
  function slowDownCreate(model, durationMs, phase) {
    model.afterEffect = (call) => {
      if (call !== 'create') return
      const sandbox = model.sandboxes.get('a')
      Object.assign(sandbox, { phase: 'Provisioning', provisioningDeadline: model.now + DEADLINE_MS })
      model.later(durationMs, () => (sandbox.phase = phase))
      model.afterEffect = () => {}
    }
  }

  /** Makes every create end as the CLI does after 300 s without progress. */
  function timeOutCli(model) {
    const runProcess = model.process.bind(model)
    const timeout = () => errAsync(problem('openshell.timeout', 'sandbox provisioning timed out after 300s'))
    const wrap = (runtime) => ({ ...runtime, create: (request) => runtime.create(request).andThen(timeout) })
    model.process = (main) => runProcess((deps) => main({ ...deps, runtime: (place) => wrap(deps.runtime(place)) }))
  }

  const countEffects = (model, name) => model.effects.filter((effect) => effect === name).length

  test("is awaited beyond the CLI's timeout", async () => {
    const host = new ModelHost({ a: {} })
    slowDownCreate(host.model, 900_000, 'Ready')
    timeOutCli(host.model)
    expect(codes(await host.reconcile())).toEqual([])
    expect([countEffects(host.model, 'delete'), host.model.serves(8642)]).toEqual([0, true])
  })

  test("is given up at the gateway's deadline", async () => {
    const host = new ModelHost({ a: {} })
    const startedAt = host.model.now
    slowDownCreate(host.model, Infinity, 'Ready')
    timeOutCli(host.model)
    expect([codes(await host.reconcile()), host.model.sandboxes.has('a')]).toEqual([['openshell.timeout'], false])
    expect(host.model.now - startedAt).toBeGreaterThan(DEADLINE_MS)
    expect(host.model.now - startedAt).toBeLessThan(DEADLINE_MS + 60_000)
  })

  test('is awaited by the run after a kill, also in a replacement', async () => {
    const { host, model } = await createHost({ replace: 'auto' })
    host.specs.a.image = 'plain:2'
    slowDownCreate(model, 900_000, 'Ready')
    host.doom('create', 'crash-after')
    expect(await host.reconcile()).toBe('crashed')
    expect(kinds(await host.plan())).not.toContain('sandbox.delete')
    expect(codes(await host.reconcile())).toEqual([])
    expect([countEffects(model, 'create'), model.sandboxes.get('a').image]).toEqual([1, 'plain:2'])
    expectServing({ host, model })
  })
})
