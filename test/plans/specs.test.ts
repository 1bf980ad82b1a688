import { resolve } from 'node:path'
import { expect, test } from 'vitest'
import { builtInAgents } from '../../agents/catalog/index.ts'
import { checkPolicy } from '../../reconcilers/spec/check-policy.ts'
import { ignoredIfAdopted } from '../../reconcilers/spec/adopted.ts'
import { checkHost, checkManifest } from '../../reconcilers/spec/check-host.ts'
import { checkSandbox } from '../../reconcilers/spec/check-sandbox.ts'
import { buildDesired } from '../../reconcilers/spec/build-desired.ts'
import { publishedSchema, SandboxSpec } from '../../reconcilers/spec/schema.ts'
import { referenceOf } from '../../reconcilers/spec/fields/secret.ts'
import { load } from '../model/host.ts'
import { TELEGRAM } from './situation.ts'

const PLACE = { runtime: 'openshell', gateway: 'lab', workspace: 'default' }
const key = (name) => ({ fromEnv: name })
const expectText = (file, text) => expect(text).toMatchFileSnapshot(resolve(`test/plans/expected/${file}.txt`))
const desired = (spec, more = {}) =>
  buildDesired(
    { ...load('a', spec), ...more },
    { place: PLACE, secret: (from) => ({ reference: referenceOf(from), digest: 'd' }) },
  )

const manifest = { home: '/sandbox/x', processes: { api: { command: ['x'], range: '9000-9001', health: '/' } } }
const OWN = { agent: { manifest }, buildContext: undefined }

test('a spec means this', () => {
  const all = {
    'the least': desired({}),
    'every field': desired(
      {
        image: { version: '1.0', args: { A: 'b' } },
        inference: { baseUrl: 'http://m.test/v1', model: 'm', apiKey: key('M') },
        ports: { api: { port: 8645, bind: '0.0.0.0' }, dashboard: 'auto' },
        serverKey: { fromFile: 'k' },
        env: { A: 'b', S: key('S') },
        credentials: { GH: { ...key('G'), hosts: ['Z.test:1', 'a.test'] } },
        providers: ['b', 'a', 'b'],
        network: { allow: ['p.test', 'a.test', { host: 'q.test', binaries: ['/q'], access: 'read-only' }] },
        policy: {
          filesystem_policy: { include_workdir: false, read_only: ['/r'], read_write: ['/w'] },
          landlock: { compatibility: 'hard_requirement' },
          process: { run_as_user: '5' },
        },
        agentConfig: { z: { y: [1] }, a: null },
        mcpServers: {
          'my-crm': {
            url: 'https://c.test:8443/mcp',
            headers: { 'X-A': 'b', 'X-Key': { ...key('C'), prefix: 'Bearer ' }, K: key('K') },
          },
          bare: { url: 'https://c.test' },
          tool: { command: 't', args: ['1'], env: { A: 'b', T: key('T') } },
          plain: { command: 'p' },
        },
        channels: {
          slack: { botToken: key('B'), appToken: key('P'), allowAll: true },
          telegram: { botToken: key('T'), apiUrl: 'https://t.test/x//', allowedUsers: '1' },
        },
        checks: { b: { command: ['b'] }, a: { command: ['a'], every: '1d', timeout: '500ms', onFailure: 'restart' } },
        heal: { failures: 1, interval: '1m', startup: '1h' },
        resources: { cpu: 0.5, memory: '1Gi', gpu: 0 },
        readOnlyConfig: true,
        snapshots: { every: '6h', includePromptHistory: false },
        cloneFrom: { sandbox: 'b' },
        openshell: { driverConfig: { a: 1 } },
      },
      { host: { snapshotDir: '/s', portRanges: { hermes: { dashboard: '2000-2001' } } } },
    ),
    'an Agent document': desired({ agent: 'Own', inference: { baseUrl: 'https://m.test', model: 'm' } }, OWN),
    'a built image': desired({ agent: 'Own', image: { build: 'x' } }, { agent: OWN.agent }),
    Telegram: desired(TELEGRAM).credentials,
  }
  const fields = (each) =>
    Object.entries(each).flatMap(([field, value]) =>
      field === 'manifest' || value === undefined ? [] : `${field}: ${JSON.stringify(value)}`,
    )
  return expectText(
    'meaning',
    Object.entries(all)
      .map(([name, each]) => `# ${name}\n${fields(each).join('\n')}\n`)
      .join('\n'),
  )
})

const line = ({ path, onKey, severity = 'error', code, message, next }) =>
  `  ${path.join('.')}${onKey ? ' (key)' : ''} ${severity} ${code}: ${message}${next ? ` => ${next}` : ''}\n`
const findings = (check, ...inputs) =>
  inputs.map((input) => `${JSON.stringify(input)}\n${[...check(input)].map(line).join('')}`).join('')

test('what a schema cannot see in a Sandbox is found, and what is fine passes', () => {
  const agents = { own: { manifest }, imaged: { manifest: { ...manifest, binaries: ['/x'] }, image: 'i' } }
  const check = ({ agent = 'hermes', runtime, ...spec }) =>
    checkSandbox({ spec: { agent, ...spec }, agent: agents[agent] ?? builtInAgents.get(agent), host: { runtime } })
  const telegram = (more) => ({ channels: { telegram: { botToken: key('T'), ...more } } })
  const hosts = [
    'a.test:0',
    'a.test:1',
    'a.test:65535',
    'a.test:65536',
    '*',
    '**.com',
    'a.*.test',
    '*.a.test',
    '*a',
    'localhost',
    'a.b.localhost.',
    'localhost.test',
    'mylocalhost',
    '127.0.0.1',
    '127.0.0.1.test',
    'a127.0.0.1',
    '0.0.0.0',
    '10.0.0.0',
    '0.0.0.0.test',
  ]
  const steering = [
    'PATH',
    'home',
    'LD_PRELOAD',
    'HTTPS_PROXY',
    'NODE_OPTIONS',
    'v12_KEY',
    'MY_PATH',
    'PATHS',
    'vx_KEY',
  ]
  const tokens = ['sk-', 'xoxb-', 'xapp-', 'ghp_', 'github_pat_', 'nvapi-', 'hf_', 'AKIA', 'AIza', '123456789:AA']
  const each = (names, value) => Object.fromEntries(names.map((name, index) => value(name, index)))
  return expectText(
    'sandbox-faults',
    findings(
      check,
      { ports: { api: 8641, dashboard: 18800, dash: 1, zzz: 1 } },
      { ports: { api: 8642, dashboard: 18799 } },
      { adopt: true, ports: { api: 1 }, runtime: 'local' },
      { agent: 'own', adopt: true },
      {
        agent: 'own',
        mcpServers: {},
        channels: {},
        agentConfig: {},
        readOnlyConfig: true,
        network: { allow: ['a.test', { host: 'b.test' }, { host: 'c.test', binaries: ['/x'] }] },
      },
      {
        agent: 'own',
        runtime: 'local',
        inference: { baseUrl: 'http://localhost', model: 'm' },
        env: { MODEL_NAME: 'x' },
      },
      { agent: 'own', image: {} },
      { agent: 'own', image: { build: 'x' } },
      { agent: 'imaged', network: { allow: ['a.test'] } },
      { agent: 'echo', image: { version: '1' } },
      { agent: 'echo', image: { args: {} } },
      { image: { version: '1' }, readOnlyConfig: true, mcpServers: {} },
      { snapshots: { every: '999ms' }, heal: { startup: '0s' }, checks: { a: { every: '1ms' }, b: { every: '1s' } } },
      telegram({}),
      telegram({ allowAll: true }),
      telegram({ allowAll: true, allowedUsers: [] }),
      telegram({ allowedUsers: '1, *' }),
      { network: { allow: hosts } },
      {
        inference: { baseUrl: 'http://[', model: 'm' },
        mcpServers: { m: { url: 'http://[::1]' }, n: { url: 'http://[::]:1' } },
        ...telegram({ allowAll: true, apiUrl: 'http://localhost' }),
      },
      { credentials: each(steering, (name) => [name, { ...key('K'), hosts: ['a.test'] }]) },
      {
        credentials: { A: { ...key('K'), hosts: ['localhost'] } },
        env: { A: 'x', HERMES_HOME: 'x', API_SERVER_HOST: 'x', TELEGRAM_ALLOWED_USERS: 'x' },
        ...telegram({ allowAll: true }),
      },
      {
        inference: { baseUrl: 'https://m.test', model: 'm' },
        agentConfig: { model: { default: { a: 1 }, other: 1 }, models: 1 },
      },
      {
        files: each(
          ['config.yaml', '.env', 'gateway.pid', '.sandkeeper', '.sandkeeper/x', '.sandkeeper2', 'a/.sandkeeper'],
          (path) => [path, {}],
        ),
      },
      { env: each(tokens, (prefix, index) => [`V${index}`, `a ${prefix}${'A'.repeat(35)}`]) },
      { env: each(tokens, (prefix, index) => [`V${index}`, `${prefix}${'A'.repeat(8)}`]) },
      {
        env: {
          A_TOKEN: 'x',
          PASSWORD: 'x',
          APIKEY: 'x',
          A_API_KEY: 'x',
          TOKEN: '',
          TOKENS: 'x',
          ATOKEN: 'x',
          SECRET: '${X}',
          URL: 'https://me:pw@a.test',
          SAFE: 'https://a.test:1/x@y',
        },
      },
      {
        agentConfig: {
          list: [`sk-${'a'.repeat(20)}`],
          authorization: 'x',
          own: { api: { headers: { authorization: 'x' } } },
        },
        env: { A: { fromEnv: `ghp_${'a'.repeat(20)}` }, B: { fromFile: `ghp_${'a'.repeat(20)}` } },
      },
      {
        mcpServers: {
          m: {
            url: 'https://a.test',
            headers: { 'Proxy-Authorization': 'x', 'X-Authorization': 'x', 'Authorization-Id': 'x' },
          },
          n: { url: 'https://a.test', headers: { Authorization: 'x' } },
        },
      },
    ),
  )
})

test('so it is in a Host, an Agent and a policy', () => {
  const ranges = (portRanges) => checkHost({ portRanges }, builtInAgents)
  const agent = (more) => checkManifest({ ...manifest, ...more })
  const endpoint = (fields) =>
    checkPolicy({ network_policies: { r: { endpoints: [{ host: 'a.test', port: 1, ...fields }] } } })
  const api = (range) => ({ hermes: { api: range } })
  const rules = [{}]
  return expectText(
    'other-faults',
    [
      findings(
        ranges,
        { hermse: {}, zzzzzz: {} },
        { hermes: { apj: '1-2' } },
        ...[
          '1023-1024',
          '1024-1024',
          '65535-65535',
          '65535-65536',
          '2001-2000',
          '18700-18788',
          '18700-18789',
          '18799-18800',
          '18800-18801',
        ].map(api),
      ),
      findings(
        agent,
        {},
        { home: '/sandboxed' },
        ...['/run/a/b', '/run/ab/cd', '/run/b', '/run/a/b/c', '/x/run/a/b', '/run/sandkeeper-agent/p'].map(
          (marker) => ({ marker }),
        ),
        { processes: { api: { command: ['x', '-k{{serverKey}}'], range: '1-2' } } },
      ),
      findings(
        endpoint,
        {},
        { host: '' },
        { host: '', allowed_ips: [] },
        { host: '', allowed_ips: ['1'] },
        ...['*', '**.com', '*.a.test', 'a*'].map((host) => ({ host })),
        { port: 0 },
        { port: 0, ports: [1] },
        { access: 'full', rules },
        { rules },
        { deny_rules: rules },
        ...[{}, { access: 'full' }, { rules }, { deny_rules: rules }, { enforcement: 'audit' }, { path: '/' }].map(
          (more) => ({ protocol: 'tcp', ...more }),
        ),
        ...[{}, { access: 'full' }, { rules }, { mcp: {} }, { mcp: { allow_all_known_mcp_methods: true } }].map(
          (more) => ({ protocol: 'mcp', ...more }),
        ),
        { protocol: 'json-rpc' },
        ...[{}, { access: 'full' }, { rules }].map((more) => ({ protocol: 'rest', ...more })),
      ),
      findings(
        (read_write) => checkPolicy({ filesystem_policy: { read_write } }),
        ['/a', '/a/'],
        ['//'],
        ['/a', '/'],
        undefined,
      ),
      findings(ignoredIfAdopted, Object.keys(SandboxSpec.properties)).replace(/ \(key\).*/g, (text, at, all) =>
        all.indexOf(' (key)') === at ? text : '',
      ),
    ].join('\n'),
  )
})

test('the published schema is current', async () => {
  // To update it: npx vitest run test/plans --update
  await expect(`${JSON.stringify(publishedSchema, null, 2)}\n`).toMatchFileSnapshot(
    resolve('specs/sandkeeper.schema.json'),
  )
})
