import { readFileSync } from 'node:fs'
import { basename } from 'node:path'
import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { modelProviders, searchProviders } from '../../agents/catalog/services/index.ts'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { buildDesired } from '../../reconcilers/spec/build-desired.ts'
import { referenceOf } from '../../reconcilers/spec/fields/secret.ts'
import { folderWith } from '../support/folder.ts'
import { host, sandbox } from '../support/project.ts'

const key = (fromEnv) => ({ fromEnv })
const CLAUDE = { provider: 'anthropic', model: 'big', apiKey: key('A') }
const PLAIN = { baseUrl: 'https://m.test/v1', model: 'big', apiKey: key('M') }
const PROXY = 'https://proxy.test'

async function load(spec, hostSpec = {}) {
  const files = {
    'hosts/h.yaml': stringify(host(hostSpec)),
    'a.yaml': stringify(sandbox('a', { agent: 'hermes', ...spec })),
  }
  const { problems, sandboxes } = await loadSpecs([folderWith(files)])
  return {
    loaded: sandboxes[0],
    problems,
    said: problems.map(({ at, code }) => `${basename(at.file)}:${at.line} ${code}`),
  }
}

async function desired(spec, hostSpec?) {
  const { loaded, problems } = await load(spec, hostSpec)
  expect(problems.filter(({ severity }) => severity === 'error')).toEqual([])
  const built = buildDesired(loaded, {
    place: { runtime: hostSpec?.runtime ?? 'openshell' },
    secret: (from) => ({ reference: referenceOf(from), digest: 'd' }),
  })
  return {
    ...built,
    setting: (dotted) => built.config.find(({ path }) => path.join('.') === dotted)?.value,
    keys: built.credentials.map(
      ({ variable, secret, destinations: [{ host }], placement }) =>
        `${variable} ${secret.reference} to ${host} in ${placement.name ?? placement.in}`,
    ),
  }
}

const DEFAULTS = { ...CLAUDE, baseUrl: PROXY, contextLength: 200_000, fallback: [{ model: 'small' }] }
const { apiKey: _, ...KEYLESS } = DEFAULTS

test.each([
  ['another model keeps the rest', DEFAULTS, { model: 'm' }, { ...DEFAULTS, model: 'm' }, []],
  ['so does the same provider', DEFAULTS, { provider: 'anthropic' }, DEFAULTS, []],
  [
    'another provider gets nothing',
    DEFAULTS,
    { provider: 'ollama', model: 'm' },
    { provider: 'ollama', model: 'm' },
    [],
  ],
  ['nor one in place of a URL', PLAIN, { provider: 'ollama', model: 'm' }, { provider: 'ollama', model: 'm' }, []],
  [
    'nor one that needs a key',
    CLAUDE,
    { provider: 'openai', model: 'm' },
    { provider: 'openai', model: 'm' },
    ['a.yaml:7 spec.missing-key'],
  ],
  ['nor no provider', CLAUDE, { provider: null, baseUrl: PROXY, model: 'm' }, { baseUrl: PROXY, model: 'm' }, []],
  [
    'another URL gets the key, with a warning',
    PLAIN,
    { baseUrl: PROXY },
    { ...PLAIN, baseUrl: PROXY },
    ['a.yaml:8 spec.default-key'],
  ],
  ['under a provider too', CLAUDE, { baseUrl: PROXY }, { ...CLAUDE, baseUrl: PROXY }, ['a.yaml:8 spec.default-key']],
  [
    "and the provider's own in place of a proxy",
    { ...CLAUDE, baseUrl: PROXY },
    { baseUrl: null },
    CLAUDE,
    ['a.yaml:7 spec.default-key'],
  ],
  ['the same URL is no other', PLAIN, { baseUrl: `${PLAIN.baseUrl}/` }, { ...PLAIN, baseUrl: `${PLAIN.baseUrl}/` }, []],
  [
    'null unsets the key',
    DEFAULTS,
    { baseUrl: 'https://b.test', apiKey: null },
    { ...KEYLESS, baseUrl: 'https://b.test' },
    [],
  ],
  [
    "a fallback's own key stays with the Host's URL",
    {
      ...CLAUDE,
      fallback: [
        { model: 'small', apiKey: key('F') },
        { ...PLAIN, apiKey: key('G') },
      ],
    },
    { baseUrl: PROXY, apiKey: key('MINE') },
    { ...CLAUDE, baseUrl: PROXY, apiKey: key('MINE'), fallback: [{ model: 'small' }, { ...PLAIN, apiKey: key('G') }] },
    [],
  ],
  ['and what else is optional', DEFAULTS, { fallback: null, contextLength: null }, { ...CLAUDE, baseUrl: PROXY }, []],
])("a Host's default model: %s", async (_sentence, inference, own, merged, findings) => {
  const { loaded, said } = await load({ inference: own }, { defaults: { inference } })
  expect([loaded.spec.inference, said]).toEqual([merged, findings])
})

test.each([null, { provider: null }])("webSearch: %j turns a Host's default off", async (webSearch) => {
  const defaults = { inference: CLAUDE, webSearch: { provider: 'brave', apiKey: key('B') } }
  const { loaded, said } = await load({ webSearch }, { defaults })
  expect([loaded.spec.webSearch, said]).toEqual([undefined, []])
})

test("a Host's search key stays with its provider, and a default fallback's key is found from the Host's file", async () => {
  const fallback = [{ provider: 'openai', model: 'm', apiKey: { fromFile: 'key' } }]
  const defaults = { inference: { ...CLAUDE, fallback }, webSearch: { provider: 'brave', apiKey: key('B') } }
  expect((await load({ webSearch: { provider: 'exa' } }, { defaults })).problems).toMatchObject([
    { message: 'spec.webSearch lacks "apiKey"' },
  ])
  expect((await load({}, { defaults })).loaded.spec.inference.fallback[0].apiKey).toEqual({ fromFile: 'hosts/key' })
})

test.each([
  [{ inference: { model: 'm' } }, /lacks "baseUrl".*set provider to one of: openai/],
  [{ inference: { ...CLAUDE, provider: 'antropic' } }, /Did you mean "anthropic"/],
  [{ inference: { ...CLAUDE, provider: 'constructor' } }, /provider must be "openai" or/],
  [{ inference: { ...CLAUDE, apiKey: null } }, /lacks "apiKey".*ANTHROPIC_API_KEY/],
  [{ inference: { ...CLAUDE, apiKey: 'a-literal' } }, /apiKey holds a literal secret/],
  [{ inference: { ...CLAUDE, contextLength: '128k' } }, /contextLength must be a whole number/],
  [{ inference: { ...CLAUDE, fallback: [{ provider: 'gemini', model: 'm' }] } }, /fallback.0 lacks "apiKey"/],
  [{ inference: { ...CLAUDE, fallback: [{ model: 'big' }] } }, /"big" at this URL is already tried/],
  [{ inference: { ...CLAUDE, fallback: [{ ...CLAUDE, baseUrl: PROXY }] } }, /from one URL of Anthropic to another/],
  [{ inference: { ...CLAUDE, fallback: [{ baseUrl: 'http://localhost:1', model: 'm' }] } }, /is the sandbox itself/],
  [{ inference: CLAUDE, env: { ANTHROPIC_TOKEN: key('T') } }, /ANTHROPIC_TOKEN is already set/],
  [{ agent: 'echo', inference: { ...PLAIN, fallback: [{ model: 'm' }] } }, /agent echo takes no fallback/],
  [{ agent: 'echo', webSearch: { provider: 'exa', apiKey: key('E') } }, /agent echo takes no webSearch/],
])('%j is refused', async (spec, words) => {
  const { problems } = await load(spec)
  expect(problems.map(({ severity, message, next }) => `${severity}: ${message}. ${next}`)).toEqual([
    expect.stringMatching(new RegExp(`^error: .*${words.source}`)),
  ])
})

test('each key goes to its own host, in its own place, and a fallback shares only that of its URL', async () => {
  const fallback = [
    { model: 'small' },
    { ...CLAUDE, model: 'other', apiKey: key('A2') },
    { provider: 'gemini', model: 'g', apiKey: key('G') },
    { provider: 'openai', baseUrl: PROXY, model: 'o', apiKey: key('O') },
    { baseUrl: 'https://open.test', model: 'free' },
  ]
  const spec = { inference: { ...CLAUDE, fallback }, webSearch: { provider: 'tavily', apiKey: key('T') } }
  const hermes = await desired({ ...spec, image: { version: '0.19.0' } })
  const openclaw = await desired({ ...spec, agent: 'openclaw' })
  expect((await desired(spec)).keys).toEqual([
    'ANTHROPIC_API_KEY fromEnv: A to api.anthropic.com in x-api-key',
    'SANDKEEPER_FALLBACK_2_KEY fromEnv: A2 to api.anthropic.com in x-api-key',
    'SANDKEEPER_FALLBACK_3_KEY fromEnv: G to generativelanguage.googleapis.com in bearer',
    'SANDKEEPER_FALLBACK_4_KEY fromEnv: O to proxy.test in bearer',
    'TAVILY_API_KEY fromEnv: T to api.tavily.com in bearer',
  ])
  const models = [
    'ANTHROPIC_API_KEY fromEnv: A to api.anthropic.com in x-api-key',
    'GEMINI_API_KEY fromEnv: G to generativelanguage.googleapis.com in x-goog-api-key',
    'SANDKEEPER_FALLBACK_2_KEY fromEnv: A2 to api.anthropic.com in x-api-key',
    'SANDKEEPER_FALLBACK_4_KEY fromEnv: O to proxy.test in bearer',
  ]
  expect(hermes.keys).toEqual([...models, 'TAVILY_API_KEY fromEnv: T to api.tavily.com in body'])
  expect(openclaw.keys).toEqual([...models, 'TAVILY_API_KEY fromEnv: T to api.tavily.com in bearer'])
  expect(hermes.setting('fallback_providers').map(({ key_env, api_key }) => key_env ?? api_key)).toEqual([
    'ANTHROPIC_API_KEY',
    'SANDKEEPER_FALLBACK_2_KEY',
    'GEMINI_API_KEY',
    'SANDKEEPER_FALLBACK_4_KEY',
    'no-key-required',
  ])
  expect(openclaw.setting('agents.defaults.model.fallbacks')).toEqual([
    'anthropic/small',
    'sandkeeper-2-https-api-anthropic-com/other',
    'google/g',
    'sandkeeper-4-https-proxy-test/o',
    'sandkeeper-5-https-open-test/free',
  ])
})

test("a plain baseUrl that is Anthropic's has its key where each agent sends it", async () => {
  const inference = { ...PLAIN, baseUrl: 'https://api.anthropic.com/v1' }
  expect((await desired({ inference })).keys[0]).toMatch(/^SANDKEEPER_MODEL_KEY .* in x-api-key$/)
  expect((await desired({ inference, agent: 'openclaw' })).keys[0]).toMatch(/ in bearer$/)
})

test.each([
  [{}, undefined, 'http://host.openshell.internal:11434'],
  [{ runtime: 'local' }, undefined, 'http://127.0.0.1:11434'],
  [{}, 'http://gpu.test:11434/v1/', 'http://gpu.test:11434'],
])('on the Host %j, Ollama with the baseUrl %s is at %s', async (hostSpec, baseUrl, url) => {
  const { setting, checks } = await desired({ inference: { provider: 'ollama', model: 'm', baseUrl } }, hostSpec)
  expect([setting('model.base_url'), checks[0].baseUrl]).toEqual([`${url}/v1`, url])
})

test.each([
  ['hermes', 8192, ['spec.no-tools', 'spec.small-context']],
  ['hermes', 32_768, ['spec.small-context']],
  ['hermes', 64_000, []],
  ['openclaw', 2048, ['spec.no-tools', 'spec.unsupported']],
  ['openclaw', 32_768, []],
])('%s with a context of %i is told %j', async (agent, contextLength, codes) => {
  const { problems } = await load({ agent, inference: { provider: 'ollama', model: 'm', contextLength } })
  expect(problems.map(({ code }) => code).sort()).toEqual(codes)
})

test('an agent without a renderer gets its model as variables', async () => {
  const { env, keys } = await desired({ agent: 'echo', inference: { ...CLAUDE, contextLength: 9000 } })
  expect(env).toEqual({
    MODEL_BASE_URL: 'https://api.anthropic.com',
    MODEL_NAME: 'big',
    MODEL_PROVIDER: 'anthropic',
    MODEL_CONTEXT_LENGTH: '9000',
  })
  expect(keys).toEqual(['SANDKEEPER_MODEL_KEY fromEnv: A to api.anthropic.com in x-api-key'])
})

test('an image has what each service needs, or is built with it', async () => {
  const argument = (agent, name) =>
    new RegExp(`^ARG ${name}=(.*)`, 'm').exec(readFileSync(`agents/catalog/${agent}/Dockerfile`, 'utf8'))[1].split(',')
  for (const [provider, { agents }] of Object.entries(searchProviders)) {
    if (agents.hermes.extra) expect(argument('hermes', 'EXTRAS')).toContain(agents.hermes.extra.name)
    const { image, shape } = await desired({ agent: 'openclaw', webSearch: { provider, apiKey: key('S') } })
    expect([...argument('openclaw', 'PLUGINS'), image.build.args.SEARCH_PLUGIN]).toContain(agents.openclaw.package)
    expect(shape.image.includes('SEARCH_PLUGIN')).toBe(!agents.openclaw.isInImage)
  }
})

test('the docs list every service', () => {
  const page = readFileSync('docs/models.md', 'utf8')
  for (const [name, { baseUrl }] of Object.entries(modelProviders))
    expect(page).toContain(`| \`${name}\` | \`${baseUrl}\``)
  for (const [name, { host }] of Object.entries(searchProviders)) expect(page).toContain(`| \`${name}\` | \`${host}\``)
})

test("Hermes finds a fallback's key for another URL of Anthropic in Anthropic's variable", async () => {
  const { keys, env } = await desired({ inference: { ...CLAUDE, baseUrl: PROXY, fallback: [{ model: 'small' }] } })
  expect([keys, env.ANTHROPIC_API_KEY, env.ANTHROPIC_BASE_URL]).toEqual([
    ['ANTHROPIC_API_KEY fromEnv: A to proxy.test in x-api-key'],
    undefined,
    'https://proxy.test',
  ])
})
