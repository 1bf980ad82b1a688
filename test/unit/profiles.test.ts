import { expect, test } from 'vitest'
import { targetOf } from '../../controller/host/tunnel-arguments.ts'
import { failure } from '../../controller/runtimes/openshell/failures.ts'
import { profileOf } from '../../controller/runtimes/openshell/profile.ts'
import { sameNetwork } from '../../reconcilers/compare/policy.ts'
import { buildDesired } from '../../reconcilers/spec/build-desired.ts'
import { load } from '../model/host.ts'

const key = { fromEnv: 'KEY' }
const desired = (spec) => buildDesired(load('a', spec), { place: {}, secret: () => ({}) })
const credential = (placement) => ({ credentials: { K: { ...key, hosts: ['a.test'], placement } } })
const header = (name, prefix?) => ({
  mcpServers: { m: { url: 'https://m.test', headers: { [name]: { ...key, prefix } } } },
})
const telegram = (apiUrl?) => ({ channels: { telegram: { botToken: key, allowAll: true, apiUrl } } })
const BEARER = { auth_style: 'bearer', header_name: 'authorization' }

test.each([
  [{ inference: { baseUrl: 'https://m.test', model: 'm', apiKey: key } }, BEARER],
  [header('Authorization', 'Bearer '), BEARER],
  [header('Authorization', 'Token '), { auth_style: 'header', header_name: 'authorization' }],
  [header('X-Api-Key'), { auth_style: 'header', header_name: 'x-api-key' }],
  [telegram(), { auth_style: 'path_subtree', path_template: '/bot{credential}' }],
  [telegram('https://t.test/api/'), { auth_style: 'path_subtree', path_template: '/api/bot{credential}' }],
  [credential(undefined), {}],
  [credential('body'), {}],
  [credential('basic'), { auth_style: 'basic', header_name: 'authorization' }],
  [credential({ query: 'key' }), { auth_style: 'query', query_param: 'key' }],
  [credential({ path: '/v1/{credential}' }), { auth_style: 'path_subtree', path_template: '/v1/{credential}' }],
])('%j is declared as %j, and only to a gateway that enforces it', (spec, style) => {
  const [it] = desired(spec).credentials
  const plain = { name: 'secret', env_vars: [it.variable], required: true }
  expect(profileOf(it, true).credentials).toEqual([{ ...plain, ...style }])
  expect(profileOf(it, false).credentials).toEqual([plain])
})

test('a profile asks for a stable placeholder only when told to, and never for a path', () => {
  const [it] = desired(credential(undefined)).credentials
  expect(profileOf(it, true, true).credentials).toMatchObject([{ stable_placeholder: true }])
  expect(profileOf(it, true, false).credentials[0]).not.toHaveProperty('stable_placeholder')
  const [inPath] = desired(telegram()).credentials
  expect(profileOf(inPath, true, true).credentials[0]).not.toHaveProperty('stable_placeholder')
})

test('every rule and every profile of a host agree, and only the hosts that need it have their bodies rewritten', () => {
  const { credentials, policy } = desired({
    channels: { slack: { botToken: key, appToken: key, allowAll: true } },
    credentials: { A: { ...key, hosts: ['a.test', 'slack.com'] }, B: { ...key, hosts: ['a.test'], placement: 'body' } },
    network: { allow: [{ host: 'a.test', allowEncodedSlash: true, access: 'read-only' }, 'slack.com'] },
  })
  const endpoints = [...Object.values(policy.network_policies), ...credentials.map((it) => profileOf(it))].flatMap(
    (it) => it.endpoints,
  )
  const terms = endpoints.map(({ host, protocol = '-', ...flags }) =>
    [host, protocol, flags.request_body_credential_rewrite && 'body', flags.allow_encoded_slash && 'slash']
      .filter(Boolean)
      .join(' '),
  )
  expect([...new Set(terms)].sort()).toEqual([
    'a.test rest body slash',
    'files.slack.com rest',
    'hooks.slack.com -',
    'slack.com rest body',
    'wss-backup.slack.com -',
    'wss-primary.slack.com -',
  ])
})

test('an MCP endpoint is the same as OpenShell 0.1 prints it, and another tool or version is not', () => {
  const policy = (fields) => ({
    network_policies: { a: { endpoints: [{ host: 'a.test', port: 1, protocol: 'mcp', ...fields }] } },
  })
  const printed = (tool, version) =>
    policy({ mcp: { versions: [version] }, rules: [{ allow: { method: 'tools/call', tool } }] })
  const written = policy({ rules: [{ allow: { method: 'tools/call', params: { name: 'lookup' } } }] })
  const live = [printed('lookup', '2025-11-25'), printed('delete', '2025-11-25'), printed('lookup', '2025-03-26')]
  expect(live.map((each) => sameNetwork(each, written))).toEqual([true, false, false])
})

test.each([
  [
    'ssh -o ProxyCommand=openshell ssh-proxy --sandbox-id 1a --token t -N -L 127.0.0.1:8642:127.0.0.1:8642 sandbox',
    { sandboxId: '1a' },
  ],
  [
    'ssh -o ProxyCommand=x -N -o SetEnv=OPENSHELL_FORWARD_SANDBOX_ID=1a -L 8642:127.0.0.1:8642 sandbox',
    { sandboxId: '1a' },
  ],
  [
    'openshell -g lab forward service a --target-port 8642 --local x',
    { service: { gateway: 'lab', workspace: 'default', name: 'a' } },
  ],
  [
    '/bin/openshell --gateway n --gateway-endpoint https://127.0.0.1:8080 --workspace w forward service a --target-port 8642 --local x',
    { service: { gateway: 'n', workspace: 'w', name: 'a', endpoint: 'https://127.0.0.1:8080' } },
  ],
  ['ssh -N -L 8642:127.0.0.1:8642 elsewhere', undefined],
])('the arguments %s name %j', (command, target) =>
  expect(targetOf(command)).toEqual(target && { ...target, port: 8642 }),
)

test.each([
  ['OIDC token refresh failed: tcp connect error\ncached OIDC token has expired', 'gateway.login', 'gateway login lab'],
  ['OIDC credentials are missing; run `openshell gateway login lab`', 'gateway.login', 'gateway login lab'],
  ['policy is managed globally; delete global policy before sandbox policy update', 'policy.global', '--global'],
  ['unsupported auth_style: path_subtree', 'openshell.rejected', 'Telegram'],
  [
    'caller driver config is disabled; a gateway administrator must enable it',
    'openshell.rejected',
    'allow_driver_config',
  ],
])('"%s" is %s, with a way out', (said, code, next) =>
  expect(failure(said, 'lab')).toMatchObject({ code, next: expect.stringContaining(next) }),
)
