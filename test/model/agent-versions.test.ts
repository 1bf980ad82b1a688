// What differs between the versions of an agent, and when an existing sandbox gets it.
import { describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { matcher } from '../../agents/shared/glob.ts'
import { getAdmittedBinaries } from '../../reconcilers/compare/routes.ts'
import { buildDesired } from '../../reconcilers/spec/build-desired.ts'
import { codes, kinds } from '../support/project.ts'
import { load, ModelHost, settledHost } from './host.ts'

const OLD = { image: { version: '0.19.0' } }
const NEW = { image: { version: 'v1.0.8' } }
const apiKey = { fromEnv: 'KEY_A' }
const GEMINI = { inference: { provider: 'gemini', model: 'gemini-pro', apiKey } }
const BUNDLED_PYTHON = '/opt/hermes/tools/python-3.14/bin/python3.14'
const place = { runtime: 'openshell', gateway: 'lab', workspace: 'default' }

const desire = (spec) => buildDesired(load('a', spec), { place, secret: () => ({ reference: '', digest: '' }) })
const readConfig = (host, file = 'config.yaml') => parse(host.files('a').get(file) ?? '{}')

/** A host whose sandbox was created while `adjust` stood for the agent's definition. */
async function createWithEarlierDefinition(spec, adjust) {
  const host = new ModelHost({ a: spec })
  host.adjust = (loaded) => ({ ...loaded, agent: { ...loaded.agent, getVariant: undefined, ...adjust(loaded.agent) } })
  expect(codes(await host.reconcile())).toEqual([])
  host.adjust = (loaded) => loaded
  host.model.now += 3_600_000
  return host
}

const withoutDefaults = ({ manifest }) => ({
  manifest: { ...manifest, config: { file: manifest.config.file, format: manifest.config.format } },
})

describe('an existing sandbox', () => {
  test('keeps the version that was the default when it was created, also through a replacement', async () => {
    const host = await createWithEarlierDefinition({}, () => ({ builtIn: { version: '0.19.0' } }))
    const { pid } = host.agent('a')
    expect(kinds(await host.reconcile({ allowReplace: true }))).toEqual([])
    expect(host.agent('a').pid).toBe(pid)
    host.specs.a = { resources: { cpu: 1 } }
    expect(kinds(await host.reconcile({ allowReplace: true }))).toContain('sandbox.create')
    expect(host.model.registry().a.sandbox.image.version).toBe('0.19.0')
  })

  test('on an image by reference gets the rule for the bundled Python with its next change, and no step before', async () => {
    const host = await createWithEarlierDefinition({ image: 'plain:1', ...GEMINI }, withoutDefaults)
    const admitsBundledPython = () => {
      const { binaries } = host.model.sandboxes.get('a').policy.network_policies.sandkeeper_model
      return matcher(binaries.map(({ path }) => path))(BUNDLED_PYTHON)
    }
    expect([kinds(await host.reconcile()), admitsBundledPython()]).toEqual([[], false])
    host.specs.a.env = { TZ: 'UTC' }
    expect([codes(await host.reconcile()), admitsBundledPython()]).toEqual([[], true])
    expect(kinds(await host.reconcile())).toEqual([])
  })

  test('gets default settings at its next restart, which change no value that is set', async () => {
    const host = await createWithEarlierDefinition({ agentConfig: { web: { keyless_rescue: true } } }, withoutDefaults)
    host
      .files('a')
      .set('config.yaml', `${host.files('a').get('config.yaml')}updates: off\nplugins:\n  auto_apply: true\n`)
    const before = readConfig(host)
    expect([kinds(await host.reconcile()), readConfig(host)]).toEqual([[], before])
    await host.reconcile({ restart: true })
    expect(readConfig(host)).toEqual({
      updates: before.updates,
      plugins: { auto_apply: true, auto_update_check_hours: 0, load_timeout_seconds: 120 },
      web: { keyless_fallback: false, keyless_rescue: true },
    })
    expect(kinds(await host.reconcile())).toEqual([])
  })
})

describe('default settings', () => {
  test.each([[{}], [{ readOnlyConfig: true }]])('turn off updates and keyless search, with %j', async (spec) => {
    expect(readConfig(await settledHost({ a: spec }))).toEqual({
      updates: { check: false },
      plugins: { auto_apply: false, auto_update_check_hours: 0, load_timeout_seconds: 120 },
      web: { keyless_fallback: false, keyless_rescue: false },
    })
  })

  test('are not written for Hermes 0.19.0', async () => {
    expect(readConfig(await settledHost({ a: OLD }))).toEqual({})
  })

  test.each([
    [true, undefined, { allowRfc2544BenchmarkRange: true }],
    [false, undefined, undefined],
    [true, { version: '2026.5.28' }, undefined],
  ])(
    'with private names %s and the image %j, give OpenClaw the ssrfPolicy %j',
    async (privateNames, image, expected) => {
      const host = new ModelHost({ a: { agent: 'openclaw', image } })
      host.model.traits = { privateNames }
      await host.reconcile()
      const { tools, browser } = readConfig(host, 'openclaw.json')
      expect([tools?.web.fetch.ssrfPolicy, browser?.ssrfPolicy]).toEqual([expected, expected])
    },
  )
})

test.each([
  [OLD, 90_000],
  [NEW, 300_000],
  [{ ...NEW, heal: { startup: '1m' } }, 60_000],
])('with %j, Hermes has %i ms to start', (spec, expected) => {
  expect(desire(spec).heal.startupMs).toBe(expected)
})

describe('services', () => {
  test.each([
    [OLD, 'gemini', 'https://generativelanguage.googleapis.com/v1beta'],
    [NEW, 'custom', 'https://generativelanguage.googleapis.com/v1beta/openai'],
  ])('with %j, Gemini is the provider %s at %s', async (image, provider, base_url) => {
    expect(readConfig(await settledHost({ a: { ...image, ...GEMINI } })).model).toMatchObject({ provider, base_url })
  })

  test.each([
    [OLD, 'body'],
    [NEW, 'bearer'],
  ])("with %j, Tavily's key is placed in: %s", (image, expected) => {
    const { credentials } = desire({ ...image, webSearch: { provider: 'tavily', apiKey } })
    expect(credentials.map(({ placement }) => placement.in)).toEqual([expected])
  })

  test("a check gets the binaries that any rule admits to its host, and none of another host's", () => {
    const allow = [
      { host: 'm.test', binaries: ['/opt/own/python'] },
      { host: 'other.test', binaries: ['/opt/other/python'] },
    ]
    const desired = desire({ ...OLD, inference: { baseUrl: 'https://m.test/v1', model: 'm' }, network: { allow } })
    const isAdmitted = matcher(getAdmittedBinaries(desired, desired.checks).InferenceReachable)
    const programs = ['/usr/bin/python3.11', '/opt/own/python', '/opt/other/python', BUNDLED_PYTHON]
    expect(programs.map(isAdmitted)).toEqual([true, true, false, false])
  })
})

describe('an upgrade from 0.19.0 to 1.0.8', () => {
  async function upgrade(spec, files = {}) {
    const host = await settledHost({ a: { ...OLD, ...spec } })
    for (const [path, text] of Object.entries(files)) host.files('a').set(path, text)
    const { pid } = host.agent('a')
    host.specs.a = { ...NEW, ...spec }
    return { host, pid, result: await host.reconcile({ allowReplace: true }) }
  }

  test.each([
    [{ agentConfig: { model: { provider: 'copilot' } } }, {}, 'GitHub Copilot (in use through model.provider)'],
    [
      {},
      { 'config.yaml': 'fallback_providers: [{ provider: gemini }]\n' },
      'Gemini (in use through fallback_providers)',
    ],
    [{}, { 'config.yaml': 'auxiliary: { vision: { provider: google } }\n' }, 'through auxiliary.vision.provider'],
    [
      {},
      { 'config.yaml': 'platforms: { wecom: { enabled: true } }\n' },
      'WeCom (in use through platforms.wecom.enabled)',
    ],
    [{}, { '.env': 'FEISHU_APP_ID=cli_1\n' }, 'Feishu (in use through FEISHU_APP_ID)'],
    [{ env: { HASS_TOKEN: apiKey } }, {}, 'Home Assistant (in use through HASS_TOKEN)'],
  ])('is blocked with %j and the files %j', async (spec, files, expected) => {
    const { host, pid, result } = await upgrade(spec, files)
    expect(result.problems).toMatchObject([
      { code: 'upgrade.feature-removed', message: expect.stringContaining(expected) },
    ])
    expect([kinds(result), host.agent('a').pid]).toEqual([[], pid])
  })

  test.each([
    [GEMINI, {}],
    [{}, { '.env': 'FEISHU_APP_ID=cli_1\n', 'config.yaml': 'platforms: { feishu: { enabled: false } }\n' }],
    [{}, { '.env': 'FEISHU_APP_ID=cli_1\n', 'config.yaml': 'plugins: { enabled: [feishu] }\n' }],
  ])('proceeds with %j and the files %j', async (spec, files) => {
    const { host, result } = await upgrade(spec, files)
    expect([codes(result), host.model.registry().a.sandbox.image.version]).toEqual([[], 'v1.0.8'])
  })

  test.each([
    ['FEISHU_APP_ID=cli_1', ['upgrade.feature-removed'], '0.19.0'],
    ['OTHER=1', [], 'v1.0.8'],
  ])('of a stopped sandbox starts it first, and then reads %s', async (dotenv, expectedCodes, expectedVersion) => {
    const host = await settledHost({ a: OLD })
    host.files('a').set('.env', dotenv)
    host.specs.a = { ...OLD, running: false }
    await host.reconcile()
    host.specs.a = NEW
    expect(codes(await host.plan({ allowReplace: true }))).toEqual(['upgrade.unchecked'])
    expect(codes(await host.reconcile({ allowReplace: true }))).toEqual(expectedCodes)
    expect(host.model.registry().a.sandbox.image.version).toBe(expectedVersion)
  })
})
