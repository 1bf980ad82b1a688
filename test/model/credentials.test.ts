import { expect, test } from 'vitest'
import { codes, kinds } from '../support/project.ts'
import { ModelHost, settledHost } from './host.ts'

const inference = { baseUrl: 'https://one.test/v1', model: 'm', apiKey: { fromEnv: 'KEY_A' } }
const telegram = (variable, more = { allowedUsers: ['1'] }) => ({
  channels: { telegram: { botToken: { fromEnv: variable }, ...more } },
})

test('a rotation waits for the new placeholder, then restarts the agent once', async () => {
  const host = await settledHost({ a: { inference } })
  host.env.KEY_A = 'secret-new'
  expect(kinds(await host.reconcile())).toEqual([
    'spec.accept',
    'credential.put',
    'credentials.await',
    'agent.stop',
    'agent.start',
    'spec.commit',
  ])
  expect(host.agent('a').secrets).toEqual({ SANDKEEPER_MODEL_KEY: 'secret-new' })
})

test('a placeholder that takes longer than usual is still waited for', async () => {
  const host = await settledHost({ a: { inference } })
  const { model } = host
  const until = model.now + 25_000
  model.fate = (call) => void (call === 'credentials' && (model.sandboxes.get('a').lag.until = until))
  host.env.KEY_A = 'secret-new'
  expect(kinds(await host.reconcile()).filter((kind) => kind === 'agent.start')).toHaveLength(1)
  expect(host.agent('a').secrets).toEqual({ SANDKEEPER_MODEL_KEY: 'secret-new' })
})

test('a rollback does not return to a rotated key', async () => {
  const host = await settledHost({ a: { inference } })
  host.model.revoked.add(host.env.KEY_A)
  host.env.KEY_A = 'secret-new'
  host.specs.a = { inference, env: { FATAL: '1' } }
  expect(codes(await host.reconcile())).toEqual(['agent.exited', 'spec.stalled'])
  expect([host.agent('a').secrets, host.model.violations]).toEqual([{ SANDKEEPER_MODEL_KEY: 'secret-new' }, []])
  expect((await host.reconcile()).steps).toEqual([])
})

test("a rollback from another vendor brings back the old vendor's key, and sends it no new one", async () => {
  const host = await settledHost({ a: { inference } })
  host.env.KEY_A = 'secret-of-two'
  host.specs.a = { inference: { ...inference, baseUrl: 'https://two.test/v1' }, env: { FATAL: '1' } }
  await host.reconcile()
  expect(host.agent('a').secrets).toEqual({ SANDKEEPER_MODEL_KEY: 'secret-a-0' })
  expect([...host.model.providers.values()].map(({ value }) => value)).toEqual(['theirs', 'secret-a-0'])
})

test('several changes share one restart, and a credential that no spec uses is removed', async () => {
  const host = await settledHost({ a: { credentials: { GH: { fromEnv: 'KEY_B', hosts: ['github.test'] } } } })
  host.specs.a = { inference, files: { 'SOUL.md': 'bold' }, agentConfig: { x: 1 }, ...telegram('KEY_B') }
  expect(kinds(await host.reconcile()).filter((kind) => kind.startsWith('agent.'))).toEqual([
    'agent.stop',
    'agent.start',
  ])
  expect([...host.model.providers.values()].map(({ variable }) => variable).sort()).toEqual([
    'SANDKEEPER_MODEL_KEY',
    'SHARED_KEY',
    'TELEGRAM_BOT_TOKEN',
  ])
})

test('a secret that this shell lacks is a warning in a dry run, and stops an apply before any change', async () => {
  const host = await settledHost({ a: {} })
  host.specs.a = { inference: { ...inference, apiKey: { fromEnv: 'UNSET' } } }
  const dry = await host.plan()
  expect(dry.problems).toMatchObject([{ code: 'secret.needed', severity: 'warning' }])
  expect(kinds(dry)).toContain('credential.put')
  host.model.effects.length = 0
  expect(await host.reconcile()).toMatchObject({ steps: [], problems: [{ code: 'secret.needed', severity: 'error' }] })
  expect(host.model.effects).toEqual([])
})

test('a relaunch that lacks its secret is refused before the running agent is stopped', async () => {
  const host = await settledHost({ a: { env: { HIDDEN: { fromEnv: 'KEY_A' } } } })
  delete host.env.KEY_A
  for (const path of host.model.disk.keys()) if (path.includes('/secrets/')) host.model.disk.delete(path)
  host.agent('a').frozen = true
  expect(await host.reconcile()).toMatchObject({
    steps: [],
    problems: [{ code: 'secret.unreadable' }, { code: 'secret.needed' }],
  })
})

test('a provider that does not exist, or a weak server key, is refused before anything is created', async () => {
  const host = new ModelHost({ a: { providers: ['nvidia'] }, b: { serverKey: { fromEnv: 'KEY_A' } } })
  expect(await host.reconcile()).toMatchObject({
    steps: [],
    problems: [{ code: 'provider.missing' }, { code: 'secret.weak' }],
  })
})

test('a provider that an operator attached stays, and the agent is restarted to see it', async () => {
  const host = await settledHost({ a: { inference } })
  host.model.sandboxes.get('a').attached.push('shared')
  expect(kinds(await host.reconcile())).toEqual(['agent.stop', 'agent.start'])
  expect(host.agent('a').secrets).toHaveProperty('SHARED_KEY')
})

test('two sandboxes with one bot token are refused, whatever they call it; the one that has it goes on', async () => {
  const both = new ModelHost({ a: telegram('KEY_A'), b: telegram('ALIAS') })
  both.env.ALIAS = both.env.KEY_A
  expect(await both.plan()).toMatchObject({
    steps: [],
    problems: [{ code: 'channel.shared-token' }, { code: 'channel.shared-token' }],
  })

  const host = await settledHost({ a: telegram('KEY_A') })
  host.specs.b = telegram('KEY_A')
  expect(await host.reconcile()).toMatchObject({
    steps: [],
    problems: [{ sandbox: 'b', code: 'channel.shared-token' }],
  })
})

test('an allowlist and allow-all exclude each other in the running agent', async () => {
  const host = await settledHost({ a: telegram('KEY_A', { allowedUsers: ' 1, ,2 ,1' }) })
  expect(host.agent('a').environment).toMatchObject({
    literal: { TELEGRAM_ALLOWED_USERS: '1,2' },
    unset: expect.arrayContaining(['TELEGRAM_ALLOW_ALL_USERS']),
  })
  host.specs.a = telegram('KEY_A', { allowAll: true })
  await host.reconcile()
  expect(host.agent('a').environment).toMatchObject({
    literal: { TELEGRAM_ALLOW_ALL_USERS: 'true' },
    unset: expect.arrayContaining(['TELEGRAM_ALLOWED_USERS']),
  })
})

test('a change of network rules shows the hosts gained and lost, and costs no restart', async () => {
  const host = await settledHost({ a: { network: { allow: ['old.test:443', 'kept.test:443'] } } })
  host.specs.a = { network: { allow: ['kept.test:443', 'new.test:8443'] } }
  const result = await host.reconcile()
  expect(kinds(result)).toEqual(['spec.accept', 'policy.set', 'spec.commit'])
  expect(result.steps[1].changes).toEqual([
    { what: 'old.test:443', before: 'allowed' },
    { what: 'new.test:8443', after: 'allowed' },
  ])
})

test("one sandbox's new credential does not restart another", async () => {
  const host = await settledHost({ a: { inference } })
  host.specs.b = { inference }
  await host.reconcile()
  expect((await host.reconcile()).steps).toEqual([])
})

test.each(['providers', 'attached'])('a read of %s that fails before a launch costs no later restart', async (read) => {
  const host = new ModelHost({ a: { inference } })
  let failures = 0
  host.model.fate = (call) => (call === read && host.model.sandboxes.has('a') && failures++ === 0 ? 'fail' : undefined)
  await host.reconcile()
  const { pid } = host.agent('a')
  host.specs.b = { inference }
  await host.reconcile()
  expect([(await host.reconcile()).steps, host.agent('a').pid]).toEqual([[], pid])
})

test('an agent that was launched before an attached provider reached its sandbox is restarted once it has', async () => {
  const host = await settledHost({ a: {} })
  const sandbox = host.model.sandboxes.get('a')
  Object.assign(sandbox, { attached: ['shared'], lag: { providers: [], until: host.model.now + 10_000 } })
  delete sandbox.inside.processes.api
  await host.reconcile()
  expect(host.agent('a').secrets).toEqual({})
  host.model.now += 10_000
  expect(kinds(await host.reconcile())).toEqual(['agent.stop', 'agent.start'])
  expect([host.agent('a').secrets, kinds(await host.reconcile())]).toEqual([{ SHARED_KEY: 'theirs' }, []])
})
