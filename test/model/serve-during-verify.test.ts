import { expect, test } from 'vitest'
import { INFERENCE } from '../plans/situation.ts'
import { codes } from '../support/project.ts'
import { settledHost } from './host.ts'

const SPEC = { image: 'plain:1', replace: 'auto', inference: INFERENCE, verify: { chat: true } }

test('a replaced sandbox serves while verify runs, and its forward is started once', async () => {
  const host = await settledHost({ a: SPEC })
  const servedDuringChats = []
  host.model.fate = (call) => void (call === 'chat' && servedDuringChats.push(host.model.serves(8642)))
  host.model.effects.length = 0
  host.specs.a = { ...SPEC, image: 'plain:2' }
  expect(codes(await host.reconcile())).toEqual([])
  expect(servedDuringChats).toEqual([true, true])
  expect(host.model.effects.filter((effect) => effect === 'startForward')).toHaveLength(1)
})

test('a forward that fails before verify does not roll the replacement back', async () => {
  const host = await settledHost({ a: SPEC })
  host.specs.a = { ...SPEC, image: 'plain:2' }
  host.doom('startForward')
  expect(codes(await host.reconcile())).toEqual(['model.fault'])
  expect([codes(await host.reconcile()), host.model.sandboxes.get('a').image]).toEqual([[], 'plain:2'])
  const { applied, target } = host.model.registry().a
  expect([applied.revision, host.model.serves(8642)]).toEqual([target, true])
})
