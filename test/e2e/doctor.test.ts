import { existsSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, test } from 'vitest'
import { diagnostics } from '../../agents/catalog/diagnostics.ts'
import { outlineOf } from '../../controller/operations/doctor/bundle/log-outline.ts'
import { HERMES_BIN, LINE, VERSIONS } from '../stand-in/index.ts'
import { codes, echo, sandbox, testProject } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'

const check = async (p, name) => (await p.json('doctor')).checks.find((each) => each.check === name)
const says = ({ status, message, next }) => `${status}: ${message} / ${next}`

test('doctor names each fault of the gateway, with what to do next', async () => {
  const { os, p } = await standInProject({ driver: 'podman' })
  p.declare(echo('a', { image: 'absent:1' }))
  expect(await check(p, 'engine')).toMatchObject({ status: 'ok', message: expect.stringContaining('podman answers') })
  expect((await check(p, 'images')).next).toBe('Run: podman pull absent:1')

  await os.run('openshell', ['-g', 'lab', 'sandbox', 'create', '--name', 'theirs', '--from', 'plain:1'])
  expect(await check(p, 'policy')).toBeUndefined()
  os.configure({ globalPolicy: { version: 1 } })
  expect(says(await check(p, 'policy'))).toMatch(/^error: .*gateway-wide policy.*openshell policy delete --global$/)
  os.configure({ login: 'expired' })
  expect(says(await check(p, 'gateway'))).toMatch(/^error: .*expired.*Run: openshell gateway login lab$/)
  os.configure({ login: undefined, gatewayVersion: VERSIONS[LINE === '0.0' ? '0.1' : '0.0'] })
  expect(says(await check(p, 'gateway'))).toMatch(/^error: .*do not work together. Install OpenShell 0.\d's CLI/)
  os.configure({ gatewayVersion: '0.2.0' })
  expect(says(await check(p, 'gateway'))).toMatch(/^error: .*0\.2\.0, newer than any that sandkeeper supports.*Install/)
  os.configure({ version: '0.2.0' })
  expect(says(await check(p, 'openshell'))).toMatch(
    /^error: .*0\.2\.0, newer than any that sandkeeper supports.*Install/,
  )
})

test.skipIf(!HERMES_BIN || LINE !== '0.0')(
  'on the local runtime, doctor names the extras that Hermes lacks',
  async () => {
    const p = testProject({ env: { PATH: '/usr/bin:/bin' } })
    p.declare(sandbox('h', { agent: 'hermes', ports: { dashboard: 'auto' } }))
    expect(says(await check(p, 'agent'))).toMatch(/^error: hermes is not on PATH.*install 'hermes-agent\[/)
    p.env.PATH = `${HERMES_BIN}:/usr/bin:/bin`
    expect(await check(p, 'agent')).toMatchObject({ status: 'ok', message: expect.stringContaining('hermes-agent 0.') })

    // A Python that has Hermes's name and version, and no other package.
    const venv = join(p.dir, 'venv')
    await execa(join(HERMES_BIN, 'python3'), ['-m', 'venv', '--without-pip', venv])
    const { stdout: site } = await execa(`${venv}/bin/python3`, ['-c', 'import site; print(site.getsitepackages()[0])'])
    p.write(
      `${site.slice(p.dir.length)}/hermes_agent-0.19.0.dist-info/METADATA`,
      'Name: hermes-agent\nVersion: 0.19.0\n',
    )
    p.write('venv/bin/hermes', `#!${venv}/bin/python3\n`, { mode: 0o755 })
    p.env.PATH = `${venv}/bin:/usr/bin:/bin`
    expect(await check(p, 'agent')).toMatchObject({
      status: 'error',
      message: expect.stringMatching(
        /extras: messaging \(aiohttp, for the API server\), web \(fastapi, for the dashboard\)$/,
      ),
      next: `Run: ${venv}/bin/python3 -m pip install 'hermes-agent[messaging,web]==0.19.0'`,
    })
  },
)

test('a bundle holds no secret and no conversation, and is written whatever is broken', async () => {
  const planted = { A: 'planted-credential', B: 'planted-variable', C: 'planted-server-key-01' }
  const { os, p } = await standInProject(undefined, planted)
  const spec = {
    credentials: { KEY: { fromEnv: 'A', hosts: ['api.example.com'] } },
    env: { HELD: { fromEnv: 'B' }, PLAIN: 'planted-before' },
    serverKey: { fromEnv: 'C' },
  }
  p.declare(echo('a', { ...spec, env: { ...spec.env, PLAIN: 'planted-first' } }))
  await p.apply()
  p.declare(echo('a', spec))
  await p.apply()
  await p.run('chat', 'a', 'planted question')
  const log = `ERROR chat: ECONNRESET msg='planted question'\nplanted answer\n${Object.values(planted)}\nplanted-unknown-key`
  await p.sh('a', `echo "${log}" >> $R/run/sandkeeper-agent/api.log`)
  p.declare(
    echo('a', { ...spec, env: { ...spec.env, PLAIN: 'planted-after' }, agentConfig: { prompt: 'planted prompt' } }),
  )

  const file = join(p.dir, 'report.json')
  const bundle = async () => {
    expect((await p.json('doctor', '--bundle', 'report.json')).bundle).toBe(file)
    expect([statSync(file).mode & 0o777, readFileSync(file, 'utf8').match(/.*planted.*/g)]).toEqual([0o600, null])
    return JSON.parse(readFileSync(file, 'utf8'))
  }
  const sound = await bundle()
  expect(sound).toMatchObject({ kind: 'sandkeeper-bundle', version: 1, versions: { node: process.versions.node } })
  expect(sound.versions.locations).toMatchObject([{ version: VERSIONS[LINE] }])
  expect(sound.status.sandboxes[0].conditions[0]).toMatchObject({ type: 'Ready', status: 'True' })
  expect(sound.events.events.map(({ kind }) => kind)).toContain('sandbox.create')
  expect(sound.plan.steps.flatMap(({ changes }) => changes)).toContainEqual({ what: 'env.PLAIN' })
  expect(sound.events.events.flatMap(({ changes = [] }) => changes)).toContainEqual({ what: 'env.PLAIN' })
  expect(sound.logs[0].lines).toEqual([
    'is listening [text withheld] (2 lines)',
    'ERROR ECONNRESET [text withheld]',
    '[text withheld] (3 lines)',
  ])

  const quoted = `${Object.values(planted).join(' ')} https://me:planted-word@h/?k=planted-query Bearer planted-bearer`
  const cure = os.inject({ on: 'sandbox list', error: `transport error ${quoted}` })
  p.declare(echo('a', { ports: { api: 'planted-typo' }, 'planted-field': 1 }))
  await p.run('reconcile')
  const broken = await bundle()
  expect(broken.status.failures.map(({ code }) => code)).toContain('spec.unknown-key')
  expect(broken.status.sandboxes[0].conditions[0]).toMatchObject({ reason: 'GatewayUnavailable' })
  expect(broken.plan.problems[0]).toMatchObject({ file: 'specs/fleet.yaml', line: expect.any(Number) })
  expect([broken.events.events.length > 0, codes(broken.logs[0])]).toEqual([true, ['gateway.down']])
  cure()
})

test('a bundle replaces nothing but a bundle, and tells of a registry that cannot be read', async () => {
  const p = testProject()
  p.write('notes.txt', 'mine')
  symlinkSync('notes.txt', join(p.dir, 'link'))
  mkdirSync(join(p.dir, 'folder'))
  for (const file of ['notes.txt', 'link', 'folder', 'absent/report.json', ''])
    expect(codes(await p.json('doctor', '--bundle', file)), file).toEqual(['bundle.unwritable'])
  expect([readFileSync(join(p.dir, 'notes.txt'), 'utf8'), existsSync(join(p.dir, 'absent'))]).toEqual(['mine', false])

  p.write('state/registry.json', '{')
  rmSync(join(p.dir, 'specs'), { recursive: true })
  p.env.PATH = '/nonexistent'
  await p.run('doctor', '--bundle', 'report.json')
  expect(codes(JSON.parse(readFileSync(join(p.dir, 'report.json'), 'utf8')).status)).toEqual(['state.damaged'])
})

test("of Hermes's log, only levels, its own modules and known faults are kept", () => {
  const log = [
    "2026-01-02 03:04:05,678 INFO [api-1] agent.turn_context: conversation turn: history=0 msg='my zebra is ill'",
    'WARNING agent.conversation_loop: API call failed error_type=AuthenticationError summary=HTTP 401: zebra',
    'WARNING agent.tool_executor: Tool terminal returned error (0.10s): {"output": "zebra',
    'ERROR zebra.notes: ZebraError',
    '  File "/sandbox/zebra.py", line 3, in feed',
    '  File "/opt/hermes/lib/python3.11/site-packages/gateway/run.py", line 12, in start',
    "ModuleNotFoundError: No module named 'aiohttp'",
  ]
  expect(outlineOf(log, diagnostics.get('hermes').modules).map((line) => line.replace('[text withheld]', '_'))).toEqual(
    [
      '2026-01-02 03:04:05 INFO _',
      'WARNING agent.conversation_loop API call failed AuthenticationError HTTP 401 _',
      'WARNING agent.tool_executor returned error _',
      'ERROR _',
      '_',
      'at gateway/run.py:12',
      'ModuleNotFoundError No module named aiohttp _',
    ],
  )
})
