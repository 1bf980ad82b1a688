import { expect, test } from 'vitest'
import { codes, kinds } from '../support/project.ts'
import { DRIFT } from './drift.ts'
import { settledHost } from './host.ts'

const changeSpec = (spec) => (host) => ((host.specs.a = spec), host.reconcile({ allowReplace: true }))

test.each([
  ['a restart', (host) => host.reconcile({ restart: true })],
  ['a change of its settings', changeSpec({ env: { TZ: 'UTC' } })],
  ['running: false', changeSpec({ running: false })],
  ['a replacement', changeSpec({ resources: { cpu: 1 } })],
  ['a destroy', (host) => host.destroy('a', true)],
])('an agent finishes its turn before %s', async (_, act) => {
  const host = await settledHost({ a: {} })
  const sandbox = host.model.sandboxes.get('a')
  host.agent('a').busy = true
  await act(host)
  expect(sandbox.lastTurn).toBe('finished')
})

test('an agent that fails its health probes is stopped without a drain', async () => {
  const host = await settledHost({ a: {} })
  const sandbox = host.model.sandboxes.get('a')
  Object.assign(host.agent('a'), { busy: true, frozen: true })
  await host.reconcile()
  expect(sandbox.lastTurn).toBe('interrupted')
})

test('exit status 78 stalls the sandbox after one launch, until it is corrected and resumed', async () => {
  const host = await settledHost({ a: {} })
  const valid = host.files('a').get('config.yaml')
  host.files('a').set('config.yaml', `${valid}invalid: true\n`)
  DRIFT['agent dies'](host.model.sandboxes.get('a'))
  const passes = [await host.reconcile(), await host.reconcile(), await host.reconcile()]
  expect(passes.flatMap((pass) => kinds(pass)).filter((kind) => kind === 'agent.start')).toHaveLength(1)
  expect(passes[2].problems).toMatchObject([{ code: 'heal.config', message: expect.stringContaining('status 78') }])

  host.files('a').set('config.yaml', valid)
  await host.resume('a')
  expect([codes(await host.reconcile()), host.agent('a') !== undefined]).toEqual([[], true])
})
