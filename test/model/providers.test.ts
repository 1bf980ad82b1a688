// Providers on OpenShell 0.1.15: plaintext endpoints, stable placeholders, bindings, and what a lost state leaves behind.
import { describe, expect, test } from 'vitest'
import { codes, kinds } from '../support/project.ts'
import { Estate } from './estate.ts'
import { STRIDE } from './every-crash.ts'
import { ModelHost } from './host.ts'
import { LINE_0_1 } from './model.ts'

const withModel = (baseUrl = 'https://one.test/v1') => ({
  inference: { baseUrl, model: 'm', apiKey: { fromEnv: 'KEY_A' } },
})
const withBinding = (provider) => ({
  providers: [provider],
  policy: {
    network_policies: {
      bound: {
        endpoints: [{ host: 'b.test', port: 443, credential_binding: { provider } }],
        binaries: [{ path: '/x' }],
      },
    },
  },
})

async function createHost(spec, traits = {}, providers = {}) {
  const host = new ModelHost({ a: spec })
  host.model.traits = { ...LINE_0_1, ...traits }
  for (const [name, provider] of Object.entries(providers)) host.model.providers.set(name, provider)
  expect(codes(await host.reconcile())).toEqual([])
  host.model.now += 3_600_000
  return host
}

describe('a credential over http://', () => {
  test('gets its opt-in after an upgrade of the gateway, with no restart', async () => {
    const host = await createHost(withModel('http://10.0.0.2:8000/v1'), { requiresPlaintextOptIn: false })
    host.model.traits = LINE_0_1
    expect((await host.reconcile()).steps).toMatchObject([{ kind: 'policy.set', reason: 'the network rules changed' }])
    expect(kinds(await host.reconcile())).toEqual([])
  })

  test('to a public host is refused before any step', async () => {
    const host = await createHost(withModel())
    host.specs.a = withModel('http://one.test/v1')
    expect(await host.reconcile()).toMatchObject({ steps: [], problems: [{ code: 'credential.plaintext' }] })
  })

  test('to a public host is reported after an upgrade of the gateway, and the agent is still healed', async () => {
    const host = await createHost(withModel('http://one.test/v1'), { requiresPlaintextOptIn: false })
    host.model.traits = LINE_0_1
    delete host.model.sandboxes.get('a').inside.processes.api
    const result = await host.reconcile()
    expect([kinds(result), codes(result)]).toEqual([['agent.start'], ['credential.plaintext']])
  })
})

describe('a restart for a provider', () => {
  const oauth = () => ({ id: 1, variable: 'TOKEN', value: 'first', version: 0, profile: { stable: true } })
  const createWith = (provider) =>
    createHost({ ...withModel(), providers: ['other'] }, { stablePlaceholders: false }, { other: provider })

  test.each([
    ['a renewed token', oauth(), { value: 'second', version: 1 }, []],
    ['a provider with no credential', { version: 0 }, { version: 1 }, []],
    ['a stable placeholder that was revoked', oauth(), { id: 2, version: 1 }, ['agent.stop', 'agent.start']],
    ['a new static value', { ...oauth(), profile: {} }, { value: 'second', version: 1 }, ['agent.stop', 'agent.start']],
  ])('%s', async (_, provider, change, expected) => {
    const host = await createWith(provider)
    Object.assign(provider, change)
    // On OpenShell any change also renews the placeholder of the static key beside it.
    host.model.providers.set('unrelated', { version: 0 })
    expect(kinds(await host.reconcile())).toEqual(expected)
    expect(kinds(await host.reconcile())).toEqual([])
  })

  test('attaching and detaching a provider with no credential needs no wait and no restart', async () => {
    const host = await createHost(withModel(), {}, { empty: { version: 0 } })
    host.specs.a = { ...withModel(), providers: ['empty'] }
    expect(kinds(await host.reconcile())).toEqual(['spec.accept', 'provider.attach', 'spec.commit'])
    host.specs.a = withModel()
    expect(kinds(await host.reconcile())).toEqual(['spec.accept', 'provider.detach', 'spec.commit'])
  })
})

describe('stable placeholders', () => {
  test('reach an existing sandbox at a requested restart, and not when it is healed', async () => {
    const host = await createHost(withModel(), { stablePlaceholders: false })
    host.model.traits = LINE_0_1
    expect(kinds(await host.reconcile())).toEqual([])
    delete host.model.sandboxes.get('a').inside.processes.api
    expect(kinds(await host.reconcile())).toEqual(['agent.start'])
    const migration = ['agent.stop', 'credential.describe', 'credentials.await', 'agent.start']
    expect(kinds(await host.reconcile({ restart: true }))).toEqual(migration)
    expect(kinds(await host.reconcile())).toEqual([])
    expect(kinds(await host.reconcile({ restart: true }))).toEqual(['agent.stop', 'agent.start'])
  })

  test('a rotation waits only for the delay, since the placeholder does not change', async () => {
    const host = await createHost(withModel())
    const start = host.model.now
    host.env.KEY_A = 'secret-new'
    expect(codes(await host.reconcile())).toEqual([])
    expect(host.agent('a').secrets).toEqual({ SANDKEEPER_MODEL_KEY: 'secret-new' })
    expect(host.model.now - start).toBeLessThan(20_000)
  })
})

describe('a provider and the rule that is bound to it', () => {
  const second = () => ({ second: { variable: 'SECOND_KEY', value: 'theirs', version: 0 } })
  const CHANGES = [
    [{}, withBinding('shared'), ['provider.attach', 'policy.set']],
    [withBinding('shared'), {}, ['provider.unbind', 'provider.detach']],
    [
      withBinding('shared'),
      withBinding('second'),
      ['provider.unbind', 'provider.detach', 'provider.attach', 'policy.set'],
    ],
  ]

  test.each(CHANGES)('change together: %#', async (before, after, expected) => {
    const host = await createHost(before, {}, second())
    host.specs.a = after
    const result = await host.reconcile()
    expect([codes(result), kinds(result).filter((kind) => /^(provider|policy)\./.test(kind))]).toEqual([[], expected])
    expect(kinds(await host.reconcile())).toEqual([])
  })

  test.each(CHANGES)('are rolled back together: %#', async (before, after) => {
    const host = await createHost(before, {}, second())
    host.specs.a = { ...after, env: { FATAL: '1' } }
    expect(codes(await host.reconcile())).toEqual(['agent.exited', 'spec.stalled'])
    expect(host.model.sandboxes.get('a').attached).toEqual(before.providers ?? [])
  })

  test('a rule that is left without its provider is refused before any step', async () => {
    const host = await createHost(withBinding('shared'))
    host.specs.a = { ...withBinding('shared'), providers: [], resources: { cpu: 1 } }
    const result = await host.reconcile({ allowReplace: true })
    expect(result).toMatchObject({ steps: [], problems: [{ code: 'provider.missing' }] })
  })

  test('converge after a kill at any effect', async () => {
    for (let index = 0, isKilled = true; isKilled; index += STRIDE) {
      const host = await createHost(withBinding('shared'), {}, second())
      host.specs.a = withBinding('second')
      let remaining = index
      host.model.fate = (_, isEffect) => (isEffect && remaining-- === 0 ? 'crash-after' : undefined)
      isKilled = (await host.reconcile()) === 'crashed'
      host.model.fate = () => undefined
      expect(codes(await host.reconcile())).toEqual([])
      expect(host.agent('a').secrets).toEqual({ SECOND_KEY: 'theirs' })
    }
  })
})

describe('providers that outlived the state directory', () => {
  async function loseState() {
    const estate = new Estate(['east'], withModel())
    await estate.hosts.east.reconcile()
    estate.learn()
    estate.wait(3_600_000)
    await estate.hosts.east.reconcile()
    const old = [...estate.hosts.east.model.providers].filter(([name]) => name.startsWith('sk-'))
    estate.replace('east')
    const host = estate.hosts.east
    for (const [name, provider] of old) host.model.providers.set(name, provider)
    return { host, names: old.map(([name]) => name) }
  }

  test('are replaced by one --recover', async () => {
    const { host, names } = await loseState()
    const result = await host.reconcile({ recover: true })
    expect([names.length, codes(result)]).toEqual([2, []])
    expect(result.steps.filter(({ kind }) => kind === 'credential.reclaim')).toHaveLength(2)
    expect([host.files('a').get('memory'), kinds(await host.reconcile())]).toEqual(['1,', []])
  })

  test('are all named in one command where nothing is recovered', async () => {
    const { host, names } = await loseState()
    const { steps, problems } = await host.reconcile({ startFresh: true })
    expect([steps, problems[0].code]).toEqual([[], 'provider.foreign'])
    for (const name of names) expect(problems[0].next).toContain(name)
  })

  test('stay if one of them was not created by sandkeeper', async () => {
    const { host, names } = await loseState()
    host.model.providers.get(names[0]).type = 'generic'
    expect(await host.reconcile({ recover: true })).toMatchObject({
      steps: [],
      problems: [{ code: 'provider.foreign' }],
    })
  })
})
