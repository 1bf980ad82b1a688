import { describe, expect, test } from 'vitest'
import { ALLOW, INFERENCE } from '../plans/situation.ts'
import { atEveryCrash } from './every-crash.ts'
import { ModelHost, settledHost } from './host.ts'
import { remembering, stateOf } from './memory.ts'
import { watchModel } from './watching.ts'

const GOOD = { image: 'plain:1', inference: INFERENCE, verify: { chat: true } }
const withModel = (model, more = {}) => ({ ...GOOD, inference: { ...INFERENCE, model, ...more } })
const TYPO = withModel('typo')

const recordOf = (host) => host.model.registry().a
const isVerified = (host) => recordOf(host).applied?.revision === recordOf(host).target
const isMute = (host) => Boolean(host.agent('a').mute)

/** Applies a spec. Gives the problems' codes, and the status of each chat that was sent. */
async function change(host, spec, mode?) {
  host.specs = { a: spec }
  host.model.chats.length = 0
  const { problems } = await host.reconcile(mode)
  expect(host.model.violations).toEqual([])
  return { codes: problems.map(({ code }) => code), chats: host.model.chats.map(({ status }) => status) }
}
const FAILED = ['verify.chat', 'spec.stalled']

test('a mute spec is rolled back with what the model answered, is not tried again, and its mend goes through', async () => {
  const host = await settledHost({ a: GOOD })
  const { applied } = recordOf(host)
  expect(await change(host, TYPO)).toEqual({ codes: FAILED, chats: [200, 404] })
  const message = 'chat failed: the agent reports an error: HTTP 404: refused, with the keys [secret]'
  expect(recordOf(host)).toMatchObject({ applied, failed: { message, replace: false } })
  expect(isMute(host)).toBe(false)
  expect(await change(host, TYPO)).toEqual({ codes: ['spec.stalled'], chats: [] })
  expect(await change(host, withModel('typo2'))).toEqual({ codes: FAILED, chats: [200, 404] })
  expect(await change(host, withModel('m2'))).toEqual({ codes: [], chats: [200, 200] })
  expect([isVerified(host), recordOf(host).baseline, recordOf(host).unverified]).toEqual([true, undefined, undefined])
})

test('healing, a pass with no change and a new verify send no chat', async () => {
  const host = await settledHost({ a: { ...GOOD, verify: undefined } })
  expect(await change(host, GOOD)).toEqual({ codes: [], chats: [] })
  for (const harm of [() => host.model.reboot(), () => host.model.shutDown(host.model.sandboxes.get('a'), 'Error')]) {
    harm()
    expect(await change(host, GOOD, ALLOW)).toEqual({ codes: [], chats: [] })
    expect(host.model.serves(8642)).toBe(true)
  }
})

describe('a provider that was failing before', () => {
  async function during(status) {
    const host = await settledHost({ a: GOOD })
    host.model.outage = status
    return host
  }
  const afterLaunch = (host, status) =>
    (host.model.afterEffect = (call) => call === 'launch' && (host.model.outage = status))

  test.each([
    [503, 503, true],
    [503, 429, true],
    [401, 401, true],
    [401, 503, true],
    [503, 404, false],
    [401, 404, false],
    [undefined, 503, false],
  ])('with %s before a change and %s after it, the change is kept: %s', async (before, after, kept) => {
    const host = await during(before)
    afterLaunch(host, after)
    expect(await change(host, withModel('m2'))).toEqual({ codes: kept ? [] : FAILED, chats: [before ?? 200, after] })
    expect(isVerified(host)).toBe(kept)
  })

  test('excuses nothing at another provider', async () => {
    const elsewhere = withModel('m', { baseUrl: 'https://other.test/v1' })
    expect(await change(await during(503), elsewhere)).toEqual({ codes: FAILED, chats: [503] })
  })

  test('is asked again after a resume', async () => {
    const host = await during(undefined)
    afterLaunch(host, 503)
    await change(host, withModel('m2'))
    await host.resume('a')
    expect(await change(host, withModel('m2'))).toEqual({ codes: [], chats: [503, 503] })
  })

  test('is not learnt from an agent that a killed run left on a mute spec', async () => {
    const host = await settledHost({ a: GOOD })
    host.specs = { a: TYPO }
    host.doom('await', 'crash-after')
    expect([await host.reconcile(), isMute(host)]).toEqual(['crashed', true])
    expect(await change(host, withModel('typo2'))).toEqual({ codes: FAILED, chats: [404] })
    expect(isMute(host)).toBe(false)
  })
})

test('a change that is retried for another reason sends one message before it', async () => {
  const host = await settledHost({ a: GOOD })
  host.doom('stop', 'fail')
  expect((await change(host, withModel('m2'))).chats).toEqual([200])
  expect(await change(host, withModel('m2'))).toEqual({ codes: [], chats: [200] })
})

test('a helper that fails says nothing of the change, which is tried again', async () => {
  const host = await settledHost({ a: GOOD })
  let chats = 0
  host.model.fate = (call) => (call === 'chat' && ++chats === 2 ? 'fail' : undefined)
  expect((await change(host, withModel('m2'))).codes).toEqual(['model.fault', 'spec.rolled-back'])
  expect([(await change(host, withModel('m2'))).codes, isVerified(host)]).toEqual([[], true])
})

test('a first spec that fails stays up and forwarded, and no pass marks it as working', async () => {
  const host = new ModelHost()
  expect(await change(host, TYPO)).toEqual({ codes: FAILED, chats: [404] })
  host.model.reboot()
  expect(await change(host, TYPO)).toEqual({ codes: ['spec.stalled'], chats: [] })
  expect([recordOf(host).applied, recordOf(host).failed.kept, host.model.serves(8642)]).toEqual([undefined, true, true])
  expect([await change(host, GOOD), isVerified(host)]).toEqual([{ codes: [], chats: [200] }, true])
})

test('a wrong key cannot be rolled back, and is never marked as working', async () => {
  const host = await settledHost({ a: GOOD })
  host.model.wrongKeys.add((host.env.KEY_A = 'secret-wrong'))
  expect(await change(host, GOOD)).toEqual({ codes: FAILED, chats: [200, 401] })
  expect(await change(host, GOOD)).toEqual({ codes: ['spec.stalled'], chats: [] })
  expect([isVerified(host), recordOf(host).failed.kept]).toEqual([false, true])
  host.model.wrongKeys.add((host.env.KEY_A = 'secret-wrong-again'))
  expect(await change(host, GOOD)).toEqual({ codes: FAILED, chats: [401] })
  host.env.KEY_A = 'secret-right'
  expect([await change(host, GOOD), isVerified(host)]).toEqual([{ codes: [], chats: [200] }, true])
})

describe('a check', () => {
  const checked = { ...GOOD, checks: { own: { command: ['true'] } }, verify: { chat: true, checks: ['own'] } }

  test('that fails rolls the change back before a chat is spent on it', async () => {
    const host = await settledHost({ a: checked })
    const failing = { ...checked, env: { FAILS: 'Check/own' } }
    expect(await change(host, failing)).toEqual({ codes: ['verify.check', 'spec.stalled'], chats: [200] })
    expect(recordOf(host).failed.message).toBe('check own failed: as modelled')
  })

  test('that failed is tried again once verify is edited, and the change goes through without it', async () => {
    const host = await settledHost({ a: checked })
    const failing = (verify) => change(host, { ...checked, env: { FAILS: 'Check/own' }, verify })
    await failing(checked.verify)
    expect((await failing({ checks: ['own'] })).codes).toEqual(['verify.check', 'spec.stalled'])
    expect((await failing({ checks: ['own'] })).codes).toEqual(['spec.stalled'])
    expect([await failing({ chat: true }), isVerified(host)]).toEqual([{ codes: [], chats: [200, 200] }, true])
  })

  test('that failed before is excused, unless its command has changed', async () => {
    const host = await settledHost({ a: checked })
    host.model.sandboxes.get('a').checks = { 'Check/own': 'functional' }
    expect((await change(host, { ...checked, env: { A: 'b' } })).codes).toEqual([])
    const other = { ...checked, checks: { own: { command: ['false'] } } }
    expect((await change(host, other)).codes).toEqual(['verify.check', 'spec.stalled'])
  })
})

test('the rollback of a replacement keeps what the new agent learnt, and a snapshot from before it', async () => {
  const host = await remembering({ a: GOOD })
  host.model.fate = (call) => {
    if (call === 'chat' && isMute(host)) host.files('a').set('memory', 'of a, and more')
  }
  expect((await change(host, { ...GOOD, image: 'mute:1' }, ALLOW)).codes).toEqual(FAILED)
  expect([stateOf(host), recordOf(host).failed.replace]).toEqual([['plain:1', 'of a, and more', true], true])
  expect(host.model.snapshots.map(({ files }) => files.get('memory'))).toEqual(['of a'])
})

test.each([
  ['its id on the engine', true],
  ['its digest in the registry', false],
])('the rollback of a replacement goes back to the image that worked, by %s', async (_, hasEngine) => {
  const { image, ...built } = GOOD
  const host = new ModelHost({ a: built })
  host.model.hasEngine = hasEngine
  host.imageRegistry = 'registry.test/agents'
  await host.reconcile()
  const worked = recordOf(host).sandbox.image
  const carried = []
  host.model.fate = (call) => void (call === 'create' && carried.push(recordOf(host).carry.image))
  expect((await change(host, { ...GOOD, image: 'mute:1' }, ALLOW)).codes).toEqual(FAILED)
  expect([...carried, recordOf(host).sandbox.image]).toEqual([worked, worked, worked])
  expect(hasEngine ? worked.id : worked.reference).toContain('id-sandkeeper/')
})

test('the watcher rolls a mute spec back, and then sends no more chats', async () => {
  const host = await settledHost({ a: GOOD })
  const it = await watchModel(host)
  await it.watcher.reload()
  await it.pass(5000, 1000)
  host.model.chats.length = 0
  host.specs = { a: TYPO }
  await it.watcher.reload()
  await it.pass(600_000, 10_000)
  await it.watcher.stop()
  expect([host.model.chats.map(({ status }) => status), isMute(host)]).toEqual([[200, 404], false])
  expect(host.model.alerts.join()).toContain('HTTP 404')
})

test.each([
  ['a mute setting', TYPO, undefined, false],
  ['a mute image', { ...GOOD, image: 'mute:1' }, undefined, false],
  ['a sound setting during an outage', withModel('m2'), 503, true],
])('after a crash at any point of %s, the next run reaches the same verdict', (_, spec, outage, kept) =>
  atEveryCrash(
    async () => {
      const host = Object.assign(await remembering({ a: GOOD }), { specs: { a: spec } })
      host.model.outage = outage
      return host
    },
    (host) => host.reconcile(ALLOW),
    async (host) => {
      // The way back needs no approval.
      await host.reconcile(recordOf(host).failed ? {} : ALLOW)
      expect(stateOf(host)).toEqual(['plain:1', 'of a', true])
      expect([isVerified(host), !recordOf(host).failed, isMute(host)]).toEqual([kept, kept, false])
      expect((await host.reconcile()).steps).toEqual([])
    },
  ),
)
