// A gateway that wrongly says that a sandbox is gone.
import { expect, test } from 'vitest'
import { PLAIN } from '../plans/situation.ts'
import { codes } from '../support/project.ts'
import { ModelHost } from './host.ts'
import { remembering, stateOf } from './memory.ts'

/** The gateway lists nothing until the create has been sent, which then meets its fate. */
function unlistedUntilCreate(model, fate?) {
  model.unlisted = true
  model.fate = (call) => (call === 'create' && model.unlisted ? ((model.unlisted = false), fate) : undefined)
}

test('what an unconfirmed create left behind is not taken for the result of a later one', async () => {
  const host = new ModelHost({ a: { image: 'empty:1' } })
  host.doom('create', 'crash-after')
  await host.reconcile()
  host.specs.a = PLAIN
  unlistedUntilCreate(host.model)
  expect([codes(await host.reconcile()), host.model.sandboxes.get('a').image]).toEqual([[], 'plain:1'])
})

async function withoutEngine(fate) {
  const host = await remembering({ a: { ...PLAIN, files: { x: 'x' } } })
  const before = host.model.registry().a
  host.model.hasEngine = false
  host.specs.a = { image: 'plain:2', cloneFrom: { sandbox: 'base' } }
  host.model.snapshots.push({ sandbox: 'base', id: 'base', file: 'base', files: new Map() })
  unlistedUntilCreate(host.model, fate)
  await host.reconcile()
  return { host, before }
}

test.each([undefined, 'fail', 'crash-before'])(
  'with no engine to object, the sandbox keeps its data (create: %s)',
  async (fate) => {
    const { host, before } = await withoutEngine(fate)
    expect(codes(await host.reconcile())).toEqual(['sandbox.needs-replace'])
    const { sandbox, owned, restoring } = host.model.registry().a
    expect([sandbox, owned.files, restoring]).toEqual([before.sandbox, ['x'], undefined])
    expect([stateOf(host), host.model.violations]).toEqual([['plain:1', 'of a', true], []])
  },
)

test('a destroy right after that still takes its final snapshot', async () => {
  const { host } = await withoutEngine('crash-before')
  await host.destroy('a', true)
  expect(host.model.snapshots.at(-1).files.get('memory')).toBe('of a')
})

test('what was attached or rotated for a sandbox that was never gone is put right', async () => {
  const credentials = { KEY: { fromEnv: 'KEY_A', hosts: ['a.test:443'] } }
  const host = await remembering({ a: { ...PLAIN, credentials, providers: ['shared'] } })
  host.model.hasEngine = false
  host.specs.a = { ...PLAIN, credentials }
  host.env.KEY_A = 'secret-new'
  unlistedUntilCreate(host.model)
  expect(codes(await host.reconcile())).toEqual(['sandbox.vanished'])
  expect(host.model.sandboxes.get('a').inside.processes.api.secrets).toEqual({ KEY: 'secret-new' })
})

test.each(['reconcile', 'destroy'])('a list that skips the sandbox is not believed by %s', async (command) => {
  const host = new ModelHost({ a: PLAIN })
  const { model } = host
  model.hasEngine = false
  await host.reconcile()
  model.effects.length = 0
  model.fate = (call) => (call === 'list' ? 'stale' : undefined)
  const result = await (command === 'destroy' ? host.destroy('a', false) : host.reconcile())
  expect([codes(result), model.effects]).toEqual([['sandbox.disagreement'], []])
})

test('nor is one that skips an adopted sandbox', async () => {
  const host = new ModelHost({ theirs: { adopt: true } })
  const { model } = host
  model.hasEngine = false
  expect(codes(await host.reconcile())).toEqual(['adopt.missing'])
  host.addForeign('theirs')
  expect(codes(await host.reconcile())).toEqual([])
  model.effects.length = 0
  model.fate = (call) => (call === 'list' ? 'stale' : undefined)
  expect([codes(await host.reconcile()), model.effects]).toEqual([['sandbox.disagreement'], []])
})

test('a sandbox that the registry has lost is not taken for the remains of a create', async () => {
  const host = await remembering({ a: PLAIN })
  host.model.disk.delete('registry.json')
  host.model.now += 1000
  unlistedUntilCreate(host.model, 'crash-after')
  await host.reconcile()
  host.specs.a = { image: 'plain:2' }
  expect(codes(await host.reconcile())).toEqual(['sandbox.unregistered'])
  expect([host.model.sandboxes.get('a').inside.files.get('memory'), host.model.violations]).toEqual(['of a', []])
})
