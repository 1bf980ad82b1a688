import { expect, test } from 'vitest'
import { findUnpermittedPlaintext, resolvePolicy } from '../../reconcilers/compare/plaintext.ts'
import { buildDesired } from '../../reconcilers/spec/build-desired.ts'
import { checkSandbox } from '../../reconcilers/spec/check-sandbox.ts'
import { load } from '../model/host.ts'

const key = { fromEnv: 'KEY' }
const build = (spec) => buildDesired(load('a', spec), { place: {}, secret: () => ({}) })
const withModel = (baseUrl, spec = {}) => ({ inference: { baseUrl, model: 'm', apiKey: key }, ...spec })
const withOptIn = (host) => ({ network: { allow: [{ host, allowPlaintextCredentials: true }] } })

function listOptIns(spec, requiresPlaintextOptIn = true) {
  return Object.values(resolvePolicy(build(spec), { requiresPlaintextOptIn }).network_policies)
    .flatMap(({ endpoints }) => endpoints)
    .flatMap(({ host, port, allow_plaintext_credentials }) => (allow_plaintext_credentials ? `${host}:${port}` : []))
}

test.each([
  ['http://host.openshell.internal:8000/v1', ['host.openshell.internal:8000']],
  ['http://10.1.2.3/v1', ['10.1.2.3:80']],
  ['http://172.31.0.1:4000', ['172.31.0.1:4000']],
  ['http://192.168.1.5:443', ['192.168.1.5:443']],
  ['https://192.168.1.5:8443', []],
  ['http://172.32.0.1:4000', []],
  ['http://10.1.2.3.example.test', []],
  ['http://models.test:8000', []],
])('a model with a key at %s gets the opt-in for %j', (baseUrl, expected) =>
  expect(listOptIns(withModel(baseUrl))).toEqual(expected),
)

test('MCP servers and credentials get the opt-in, and an endpoint without a credential does not', () => {
  const spec = {
    inference: { baseUrl: 'http://10.0.0.1:1', model: 'm' },
    mcpServers: { crm: { url: 'http://10.0.0.1:2/mcp', headers: { 'X-Key': key } } },
    credentials: { TOKEN: { ...key, hosts: ['10.0.0.1:3', '10.0.0.1:443', 'public.test:3'] } },
  }
  expect(listOptIns(spec).sort()).toEqual(['10.0.0.1:2', '10.0.0.1:3'])
})

test('an explicit opt-in reaches every rule for its host, and no wildcard that another credential uses', () => {
  const wildcard = { credentials: { TOKEN: { ...key, hosts: ['*.corp.test:80'] } } }
  const spec = withModel('http://a.corp.test', { ...withOptIn('a.corp.test:80'), ...wildcard })
  expect(listOptIns(spec)).toEqual(['a.corp.test:80', 'a.corp.test:80'])
  expect(findUnpermittedPlaintext(build(spec))).toEqual([])
})

test('a gateway that does not know the field never gets it', () => {
  expect(listOptIns(withModel('http://10.0.0.1', withOptIn('public.test:80')), false)).toEqual([])
})

test('an http:// URL with a credential at a public host is a warning at that URL, until it has the opt-in', () => {
  const check = (spec) => checkSandbox(load('a', spec)).filter(({ code }) => code === 'spec.plaintext')
  expect(check(withModel('http://models.test:8000'))).toMatchObject([
    { path: ['inference', 'baseUrl'], next: expect.stringContaining('"models.test:8000", allowPlaintextCredentials') },
  ])
  expect(check(withModel('http://models.test:8000', withOptIn('models.test:8000')))).toEqual([])
  expect(check(withModel('http://10.0.0.1:8000'))).toEqual([])
})

test('a WebSocket path adds an endpoint beside the REST one, and changes no provider', () => {
  const spec = withModel('https://models.test')
  const allow = [{ host: 'models.test', access: 'read-only', websocket: '/v1/realtime' }]
  const { policy, credentials } = build({ ...spec, network: { allow } })
  expect(Object.values(policy.network_policies).at(-1).endpoints).toMatchObject([
    { protocol: 'rest', access: 'read-only' },
    { protocol: 'websocket', access: 'full', enforcement: 'enforce', path: '/v1/realtime' },
  ])
  expect(credentials).toEqual(build(spec).credentials)
})
