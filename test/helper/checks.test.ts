import { execa } from 'execa'
import { expect, onTestFinished, test } from 'vitest'
import { run } from '../../controller/util/run.ts'
import { callGuest, encodeCall } from '../../controller/runtimes/guest.ts'
import { mockVendors, TICKET, VENDOR_SECRETS, vendorCertificate } from '../mocks/vendors.ts'
import { startProxy } from '../stand-in/proxy.ts'
import { folderWith } from '../support/folder.ts'
import { helperIn, HOME } from '../support/helper.ts'
import { must } from '../support/must.ts'
import { serve } from '../support/net.ts'

const environment = (literal) => ({ home: HOME, name: 'a', templates: {}, literal, unset: [], aliases: {} })

test.each([
  [200, 'ok', 'Reachable'],
  [404, 'ok', 'Unverified'],
  [401, 'functional', 'KeyRefused'],
  [429, 'functional', 'Limited'],
  [503, 'transport', 'Unreachable'],
])('a model endpoint that answers %i is %s: %s, and is asked for no completion', async (status, outcome, reason) => {
  const model = await serve(() => [status, { data: [], error: 'your key is the-key' }])
  onTestFinished(model.close)
  const checks = [{ name: 'm', kind: 'inference', baseUrl: `http://127.0.0.1:${model.port}/v1/`, keyVariable: 'KEY' }]
  const results = await helperIn().call('checks', { checks, environment: environment({ KEY: 'the-key' }), port: 1 })
  expect(results).toMatchObject([{ outcome, reason }])
  expect(JSON.stringify(results)).not.toContain('the-key')
  expect(model.requests).toMatchObject([
    { method: 'GET', url: '/v1/models', headers: { authorization: 'Bearer the-key' } },
  ])
})

test.each([
  ['openai', 200, 'ok', 'Unverified'],
  ['ollama', 200, 'functional', 'WrongServer'],
  ['ollama', 404, 'functional', 'WrongServer'],
])('in the dialect %s, a %i with no list is %s: %s', async (dialect, status, outcome, reason) => {
  const server = await serve(() => [status, { welcome: true }])
  onTestFinished(server.close)
  const checks = [{ name: 'm', kind: 'inference', baseUrl: `http://127.0.0.1:${server.port}`, expects: { dialect } }]
  expect(await helperIn().call('checks', { checks, environment: environment({}), port: 1 })).toMatchObject([
    { outcome, reason },
  ])
})

test.each([
  [403, 'policy_denied', 'PolicyDenied'],
  [403, 'credential_endpoint_mismatch', 'PolicyDenied'],
  [403, 'credential_placement_mismatch', 'CredentialMisplaced'],
  [403, 'forbidden', 'KeyRefused'],
  [500, 'credential_unavailable', 'CredentialUnavailable'],
])('a %i that says %s is %s', async (status, error, reason) => {
  const model = await serve(() => [status, { error }])
  onTestFinished(model.close)
  const checks = [{ name: 'm', kind: 'inference', baseUrl: `http://127.0.0.1:${model.port}` }]
  expect(await helperIn().call('checks', { checks, environment: environment({}), port: 1 })).toMatchObject([
    { outcome: 'functional', reason },
  ])
})

// In a network namespace of its own, a prohibited route makes the kernel answer a connect with EACCES.
const PROHIBITING = [
  '-rn',
  'sh',
  '-c',
  'ip link set lo up && ip route add prohibit 127.0.0.9 table local && exec "$@"',
  '-',
]
const canProhibit = !(await execa('unshare', [...PROHIBITING, 'true'], { reject: false })).failed

test.skipIf(!canProhibit)('a connect that is denied is the policy, and one that is refused is not', async () => {
  const urls = ['http://127.0.0.9', 'https://127.0.0.9', 'https://127.0.0.1']
  const checks = urls.map((baseUrl) => ({ name: baseUrl, kind: 'inference', baseUrl }))
  const env = { PATH: process.env.PATH, SANDKEEPER_GUEST_ROOT: folderWith() }
  const results = await must(
    callGuest('checks', encodeCall('checks', { checks, environment: environment({}), port: 1 }), (input) =>
      run('unshare', [...PROHIBITING, process.execPath, '-'], { input, env }),
    ),
  )
  expect(results.map(({ reason }) => reason)).toEqual(['PolicyDenied', 'PolicyDenied', 'Unreachable'])
})

test("Slack's refusals are functional, a dropped connection is transport, and the ticket stays inside", async () => {
  const tls = await vendorCertificate(folderWith())
  const sandbox = {
    id: 'id',
    policy: {
      network_policies: { slack: { endpoints: [{ host: 'slack.com', port: 443 }], binaries: [{ path: '/x' }] } },
    },
  }
  const state = { read: () => ({ version: '0.0.112' }), names: () => ['lab'], all: () => [sandbox] }
  const [vendors, proxy] = [await mockVendors(), await startProxy(state, tls)]
  onTestFinished(() => Promise.all([vendors.close(), proxy.close()]))
  proxy.routes['slack.com'] = vendors.port
  const { call } = helperIn({}, { HTTPS_PROXY: `http://id:x@127.0.0.1:${proxy.port}`, NODE_EXTRA_CA_CERTS: tls.ca })
  const tokens = { SLACK_BOT_TOKEN: VENDOR_SECRETS.SLACK_BOT, SLACK_APP_TOKEN: VENDOR_SECRETS.SLACK_APP }

  const results = []
  for (const [fault, more] of [
    [],
    ['missing_scope'],
    ['not_in_channel'],
    ['drop'],
    [undefined, { SLACK_APP_TOKEN: 'revoked' }],
  ]) {
    vendors.slackFault = fault
    results.push(
      ...(await call('checks', {
        checks: [{ name: 's', kind: 'slack' }],
        environment: environment({ ...tokens, ...more }),
        port: 1,
      })),
    )
  }
  expect(results.map(({ outcome, detail }) => `${outcome}: ${detail}`)).toEqual([
    'ok: Slack accepts both tokens',
    'functional: auth.test: missing_scope',
    'functional: auth.test: not_in_channel',
    'transport: the connection failed',
    'functional: apps.connections.open: invalid_auth',
  ])
  expect(JSON.stringify(results)).not.toContain(TICKET)
})
