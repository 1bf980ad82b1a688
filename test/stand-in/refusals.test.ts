// What the stand-in refuses, asked with no code of sandkeeper's. Most of it is what sandkeeper 0.1.0 sent.
import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { describe, expect, onTestFinished, test } from 'vitest'
import { serve } from '../support/net.ts'
import { BASE } from '../support/project.ts'
import { startStandIn, VERSIONS } from './index.ts'
import { procFile } from './state.js'

const HOST = 'host.openshell.internal'
const HAS_COMPILER = !spawnSync('cc', ['--version']).error
const rest = (port, more = {}) => ({
  host: HOST,
  port,
  protocol: 'rest',
  access: 'full',
  enforcement: 'enforce',
  ...more,
})
const policyWith = (...endpoints) => ({
  version: 1,
  network_policies: { own: { endpoints, binaries: [{ path: '/usr/bin/curl' }] } },
})

async function setUp(version = VERSIONS['0.1']) {
  const os = await startStandIn({ version })
  onTestFinished(os.close)
  /** Objects among the arguments are sent as files. Gives stdout, or else the exit status and the unwrapped error. */
  async function ask(words, ...more) {
    const args = more.map((arg) => {
      if (typeof arg === 'string') return arg
      writeFileSync(os.state.path('sent.json'), JSON.stringify(arg))
      return os.state.path('sent.json')
    })
    const { exitCode, stdout, stderr } = await os.run('openshell', [...words.split(' '), ...args], { reject: false })
    return exitCode === 0 ? stdout : `exit ${exitCode}: ${stderr.replace(/\s*│?\s+/g, ' ')}`
  }
  const profile = (id, endpoints, style = {}) => ({
    id,
    display_name: id,
    credentials: [{ name: id, env_vars: [id.toUpperCase()], ...style }],
    endpoints,
  })
  return {
    os,
    ask,
    profile,
    create: (policy, more = '') => ask(`sandbox create --name a --from plain:1${more} --policy`, policy),
    sh: (script) => ask('sandbox exec -n a -- sh -c', script),
    listed: async () => JSON.parse(await ask('sandbox list -o json')).sandboxes[0],
    async provide(id, endpoints, style?) {
      expect(await ask('provider profile import -f', profile(id, endpoints, style))).toBe('')
      expect(await ask(`provider create --name ${id} --type ${id} --credential ${id.toUpperCase()}=real-${id}`)).toBe(
        '',
      )
    },
  }
}

async function mock() {
  const server = await serve(() => [200, 'served'])
  onTestFinished(server.close)
  return { ...server, url: `http://${HOST}:${server.port}` }
}

test.each([
  ['0.0', 'sandbox list --page-size 5'],
  ['0.0', 'forward list -o json'],
  ['0.0', 'sandbox provider attach a b --wait'],
  ['0.1', 'sandbox list --limit 5'],
  ['0.1', 'sandbox stop a --wait'],
])('%s has no "%s"', async (line, words) => {
  expect(await (await setUp(VERSIONS[line])).ask(words)).toMatch(/^exit 2: error: unexpected argument/)
})

test.each([
  ['0.0', true],
  ['0.1', false],
])("a tunnel of %s is an ssh that names its sandbox in that line's way", async (line, old) => {
  const { os, ask, create } = await setUp(VERSIONS[line])
  await create(policyWith())
  await os.run('openshell', ['forward', 'start', '-d', `${BASE}`, 'a'], { stdout: 'ignore', stderr: 'ignore' })
  const words = procFile(os.state.read(`forwards/a-${BASE}`).pid, 'cmdline')
  const { id } = os.record('a')
  expect([words[0], words.join(' ').includes(`--sandbox-id ${id}`)]).toEqual(['ssh', old])
  expect(words.includes(`SetEnv=OPENSHELL_FORWARD_SANDBOX_ID=${id}`)).toBe(!old)
  expect(await ask('forward list')).toContain('running')
  expect(await ask(`forward start -d ${BASE} a`)).toContain("already forwarded to sandbox 'a'")
})

describe('a policy and a profile', () => {
  const flagged = policyWith(rest(443, { request_body_credential_rewrite: true }))

  test.each([
    ['0.1', false, /conflicting metadata: request_body_credential_rewrite=true vs false/],
    ['0.0', true, /conflicting metadata/],
    ['0.0', false, /^$/],
  ])('that disagree, on %s with providers_v2_enabled %s', async (line, joined, outcome) => {
    const { ask, create, provide } = await setUp(VERSIONS[line])
    await ask(`settings set --global --key providers_v2_enabled --value ${joined} --yes`)
    await provide('key', [rest(443)])
    expect(await create(flagged, ' --provider key')).toMatch(outcome)
  })

  test('cannot come to disagree by an attachment, a new policy or an updated profile', async () => {
    const { ask, create, provide, profile } = await setUp()
    await provide('key', [rest(443)])
    await create(flagged)
    expect(await ask('sandbox provider attach a key')).toMatch(
      /provider attachment failed \(The system is not in a state/,
    )
    await ask('policy set a --policy', policyWith(rest(443)))
    expect(await ask('sandbox provider attach a key')).toBe('')
    expect(await ask('policy set a --policy', flagged)).toContain('conflicting metadata')
    expect(await ask('policy set a --policy', policyWith({ host: '*.openshell.internal', port: 443 }))).toContain(
      'uses L4-only',
    )

    const update = (endpoint, resource_version) =>
      ask('provider profile update key -f', { ...profile('key', [endpoint]), resource_version })
    expect(await update(rest(443, { allow_encoded_slash: true }), 1)).toContain('conflicting metadata')
    expect(await update(rest(444))).toContain('non-zero resource_version')
    expect([await update(rest(444), 1), await update(rest(445), 1)]).toEqual([
      '',
      expect.stringContaining('modified concurrently'),
    ])
    expect(JSON.parse(await ask('provider profile export key -o json'))).toMatchObject({
      resource_version: 2,
      endpoints: [{ port: 444 }],
    })
  })
})

test.each([
  ['0.1.13', { auth_style: 'bearer' }, 'header_name is required for bearer auth'],
  ['0.1.13', { auth_style: 'path', path_template: '/bot' }, '{credential} exactly once'],
  ['0.1.8', { auth_style: 'path_subtree', path_template: '/{credential}' }, 'unsupported auth_style: path_subtree'],
  ['0.0.116', { auth_style: 'path_subtree', path_template: '/{credential}' }, 'unsupported auth_style: path_subtree'],
])('%s refuses a profile with %j', async (version, style, words) => {
  const { ask, profile } = await setUp(version)
  expect(await ask('provider profile import -f', profile('key', [rest(443)], style))).toContain(words)
})

test('0.1 swaps a placeholder only in its declared place, and at its own host', async () => {
  const { create, provide, sh } = await setUp()
  const [server, form] = [await mock(), await mock()]
  const plain = rest(server.port, { allow_plaintext_credentials: true })
  const rewritten = { ...plain, port: form.port, request_body_credential_rewrite: true }
  await provide('unsaid', [plain, rewritten])
  await provide('named', [plain], { auth_style: 'header', header_name: 'X-Api-Key' })
  await provide('whole', [plain], { auth_style: 'path', path_template: '/bot{credential}' })
  await provide('below', [plain], { auth_style: 'path_subtree', path_template: '/bot{credential}' })
  await create(policyWith(plain, rewritten), ' --provider unsaid --provider named --provider whole --provider below')

  const MISPLACED = '{"error":"credential_placement_mismatch"}'
  const answers = {
    [`-H "Authorization: Bearer $UNSAID" ${server.url}`]: '"served"',
    [`-H "x-api-key: $UNSAID" ${server.url}`]: MISPLACED,
    [`${server.url}/bot$UNSAID/getMe`]: MISPLACED,
    [`${server.url}/?key=$UNSAID`]: MISPLACED,
    [`-H "x-api-key: $NAMED" ${server.url}`]: '"served"',
    [`-u "me:$NAMED" ${server.url}`]: MISPLACED,
    [`-H "x-api-key: $NAMED" ${form.url}`]: '{"error":"credential_endpoint_mismatch"}',
    [`${server.url}/bot$WHOLE/getMe`]: MISPLACED,
    [`${server.url}/bot$BELOW/getMe`]: '"served"',
    [`${server.url}/file/bot$BELOW/photo`]: MISPLACED,
    [`${server.url}/@scope%2Fname`]: `{"error":"request-target contains an encoded '/' (%2F)"}`,
    [`-d "token=$UNSAID" ${form.url}`]: '"served"',
    [`--data-binary @large ${form.url}`]: '',
  }
  const script = Object.keys(answers).map((args) => `curl -s ${args}; echo " "`)
  const said = await sh(`head -c 262145 /dev/zero > large; ${script.join('; ')}`)
  expect(said.split('\n').map((line) => line.trim())).toEqual(Object.values(answers))
  expect(server.requests).toMatchObject([
    { headers: { authorization: 'Bearer real-unsaid' } },
    { headers: { 'x-api-key': 'real-named' } },
    { url: '/botreal-below/getMe' },
  ])
  expect(form.requests).toMatchObject([{ body: 'token=real-unsaid' }])
})

test.skipIf(!HAS_COMPILER)('a plain endpoint carries a WebSocket upgrade', async () => {
  const { create, sh } = await setUp()
  const server = createServer().on('upgrade', (_, socket) => {
    socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n')
    socket.once('data', (data) => socket.end(`heard ${data}`))
  })
  await new Promise((resolve) => server.listen(BASE + 1, '127.0.0.1', resolve))
  onTestFinished(() => void server.close())
  await create(policyWith({ host: '*.openshell.internal', port: BASE + 1 }))
  const client = `http.get("http://${HOST}:${BASE + 1}", { headers: { connection: "Upgrade", upgrade: "websocket" } })
    .on("upgrade", (_, socket) => { socket.write("ping"); socket.pipe(process.stdout) })`
  expect(await sh(`node -e '${client}'`)).toBe('heard ping')
})

test.skipIf(!HAS_COMPILER)(
  '0.1 names no proxy, resolves into 198.18.0.0/15, and denies a connection with EACCES',
  async () => {
    const { ask, create, sh } = await setUp()
    await create(policyWith())
    const probe = `net.connect(${BASE}, "${HOST}").on("error", ({ code, address }) => console.log(code, address))`
    expect(await sh(`env | grep -i '^https*_proxy'; node -e '${probe}'`)).toBe('EACCES 198.18.0.2')
    expect(await ask('logs a')).toContain(`-> ${HOST}:${BASE} [reason:transparent_tcp_policy_denied]`)
  },
)

test('0.1 has no root, no new folder in /run, no name for the image, and no driver config unless it is allowed', async () => {
  const { os, ask, sh } = await setUp()
  const create = () => ask('sandbox create --name a --from bare:1 --driver-config-json {}')
  expect(await create()).toContain('must enable allow_driver_config')
  os.configure({ allow_driver_config: true })
  expect(await create()).toBe('')
  expect(await sh('mkdir $SANDKEEPER_GUEST_ROOT/run/sandkeeper')).toContain('Permission denied')

  const docker = async (args, options?) => (await os.run('docker', args, options)).stdout
  const id = await docker(['ps', '-aq', '--filter', 'label=openshell.ai/isolation-role=sandbox'])
  const input = 'console.log(require("fs").readFileSync("/proc/self/status", "utf8"))'
  expect(await docker(['exec', '--user', '0', id], { input, stdin: 'pipe' })).toMatch(/^CapEff:\s0+$/m)
  expect(await docker(['inspect', '--format', '{{.Config.Image}}', id])).toMatch(/^sha256:/)
})

test('0.1 refuses the old TLS modes, and gives MCP rules back in its own form', async () => {
  const { ask, create } = await setUp()
  expect(await create(policyWith(rest(443, { tls: 'terminate' })))).toContain("unknown tls value 'terminate'")
  const mcp = { host: HOST, port: 443, protocol: 'mcp' }
  await create(policyWith({ ...mcp, rules: [{ allow: { method: 'tools/call', params: { name: 'find' } } }] }))
  expect(JSON.parse(await ask('policy get a --base -o json')).policy.network_policies.own.endpoints).toEqual([
    { ...mcp, mcp: { versions: ['2025-11-25'] }, rules: [{ allow: { method: 'tools/call', tool: 'find' } }] },
  ])
})

test.each(['0.0', '0.1'])("on %s a gateway-wide policy takes the place of a sandbox's own", async (line) => {
  const { ask, create } = await setUp(VERSIONS[line])
  await create(policyWith(rest(443)))
  await ask('policy set --global --yes --policy', { version: 1 })
  const { policy_source, policy } = JSON.parse(await ask('policy get a --base -o json'))
  expect([policy_source, policy]).toEqual(['global', { version: 1 }])
  expect(await ask('policy set a --policy', policyWith())).toContain('policy is managed globally')
})

test('on 0.1 the way out of Error depends on its reason, and a delete is only accepted', async () => {
  const { os, ask, create, listed } = await setUp('0.1.6')
  await create(policyWith())
  os.enter('a', 'Error', 'MainProcessFailed')
  expect(await listed()).toMatchObject({
    exit_code: 143,
    conditions: [{ status: 'False', reason: 'MainProcessFailed' }],
  })
  expect([await ask('sandbox stop a'), await ask('sandbox start a')]).toEqual([
    expect.stringContaining('waiting for Stopped'),
    '',
  ])
  os.restartEngine()
  expect(await ask('sandbox start a')).toContain('stop the sandbox before retrying start')
  expect([await ask('sandbox stop a'), await ask('sandbox start a'), (await listed()).phase]).toEqual(['', '', 'Ready'])
  expect([await ask('sandbox delete a'), os.record('a').phase]).toEqual([
    expect.stringContaining('cleanup is pending'),
    'Deleting',
  ])
  expect(await ask('sandbox delete nobody')).toBe('✓ Sandbox nobody already deleted')
})
