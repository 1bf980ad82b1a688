import { expect, test } from 'vitest'
import { LINE } from '../stand-in/index.ts'
import { health, killTunnel, tunnelsOn } from '../support/net.ts'
import { BASE, codes, echo, kinds } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'

async function setUp(options?) {
  const { os, p } = await standInProject(options, { KEY: 'the-model-key-value' })
  const foreign = (name, gateway = 'lab') =>
    os.run('openshell', ['-g', gateway, 'sandbox', 'create', '--name', name, '--from', 'plain:1'])
  return { os, p, foreign }
}

test('on the first release of a line, pages are read, every call names its gateway, and no argument holds a secret', async () => {
  const { os, p } = await setUp({ version: { '0.0': '0.0.111', '0.1': '0.1.0' }[LINE] })
  os.configure({ allow_driver_config: true, gpus: 2 })
  for (let index = 0; index < 200; index++) {
    os.state.write(`gateways/lab/default/sandboxes/a${index}`, {
      id: `${index}`,
      name: `a${index}`,
      phase: 'Ready',
      labels: {},
      attached: [],
    })
  }
  const inference = { baseUrl: 'https://models.test/v1', model: 'm', apiKey: { fromEnv: 'KEY' } }
  p.declare(
    echo('z', {
      inference,
      resources: { cpu: 0.5, memory: '4Gi', gpu: 2 },
      openshell: { driverConfig: { docker: { a: 1 } } },
    }),
  )
  expect(kinds(await p.apply())).toContain('image.build')
  expect(os.record('z').flags).toMatchObject({
    '--gpu': ['2'],
    '--cpu': ['0.5'],
    '--memory': ['4Gi'],
    '--driver-config-json': ['{"docker":{"a":1}}'],
  })
  expect(await os.holds('z', p.env.KEY)).toBe(false)

  os.configure({ selected: 'other' })
  expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
  const calls = os
    .calls()
    .filter(([program]) => program === 'openshell')
    .map((call) => call.slice(1).join(' '))
  expect(new Set(calls.filter((call) => !call.startsWith('-g lab --workspace default ')))).toEqual(
    new Set(['--version', 'gateway list -o json']),
  )
  expect(calls.join()).not.toContain(p.env.KEY)
})

test('an OpenShell that is too old, or missing, is refused with the way out', async () => {
  const { p } = await setUp({ version: '0.0.110' })
  p.declare(echo('a'))
  expect((await p.json('reconcile')).problems).toMatchObject([
    { code: 'openshell.version', message: expect.stringContaining('0.0.111') },
  ])
  p.env.PATH = '/nonexistent'
  expect((await p.plan()).problems).toMatchObject([
    { code: 'openshell.missing', message: expect.stringContaining('runtime: local') },
  ])
})

test('a name that a foreign sandbox holds is refused, on any gateway that we use', async () => {
  const { os, p, foreign } = await setUp()
  await Promise.all([foreign('here'), foreign('there', 'other')])
  p.declare(echo('here'), echo('there'), echo('fine', { openshell: { gateway: 'other' } }))
  const result = await p.json('reconcile')
  expect(result.problems.map(({ sandbox, code }) => [sandbox, code])).toEqual([
    ['here', 'sandbox.foreign'],
    ['there', 'sandbox.foreign'],
  ])
  expect(Object.keys(p.registry())).toEqual(['fine'])
  expect([os.record('there'), os.record('fine', 'other').phase]).toEqual([undefined, 'Ready'])
})

test('the forward list can lie both ways, or be no list at all', async () => {
  const { os, p } = await setUp()
  p.declare(echo('a'))
  await p.apply()
  const row = `forwards/a-${BASE}`
  const tunnels = await tunnelsOn(BASE)
  os.state.write(row, { ...os.state.read(row), pid: 1 })
  expect((await p.apply()).steps).toEqual([])
  os.state.remove(row)
  expect((await p.apply()).steps).toEqual([])

  process.kill((await health(BASE)).pid, 'SIGKILL')
  expect(kinds(await p.apply())).toEqual(['agent.start'])
  expect(await tunnelsOn(BASE)).toEqual(tunnels)

  await killTunnel(BASE)
  const cure = os.inject({ on: 'forward list', stdout: 'Segmentation fault\n' })
  p.declare(echo('a'), echo('b'))
  expect(await p.json('reconcile')).toMatchObject({
    steps: [],
    problems: [{ code: 'openshell.unreadable' }, { code: 'openshell.unreadable' }],
  })
  cure()
  expect(kinds(await p.apply(), 'a')).toEqual(['forward.start'])
})

test('a start that reports failure but left the container running is stopped again', async () => {
  const { os, p } = await setUp()
  p.declare(echo('a', { running: false }))
  await p.apply()
  p.declare(echo('a'))
  os.inject({ on: 'sandbox start', error: 'timed out', after: true, once: true })
  const cure = os.inject({ on: 'sandbox stop', error: 'busy' })
  expect(codes(await p.json('reconcile'))).toEqual(['openshell.failed', 'rollback.incomplete'])
  expect(kinds(await p.plan())).toEqual(['sandbox.stop'])
  cure()
  expect(kinds(await p.apply()).slice(0, 2)).toEqual(['sandbox.stop', 'sandbox.start'])
  expect(await health(BASE)).toMatchObject({ sandbox: 'a' })
})

test('a failed create leaves no record, and the mended spec works', async () => {
  const { os, p } = await setUp()
  p.declare(echo('a', { image: 'absent:1' }))
  expect((await p.json('reconcile')).exitCode).toBe(1)
  expect(os.record('a')).toBeUndefined()
  p.declare(echo('a', { image: 'plain:1' }))
  expect((await p.apply()).sandboxes).toMatchObject([{ ready: true, ports: { api: BASE } }])
})

test('a login script that prints is harmless, and one that eats our input makes the inside unknown', async () => {
  const { p } = await setUp()
  p.declare(echo('a'))
  await p.apply()
  await p.sh('a', `echo 'printf "{\\"value\\": 1}"' > .profile`)
  expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
  await p.sh('a', 'echo "head -c 4000 >&2" > .profile')
  // 0.1 can be told to run no login script.
  if (LINE === '0.1') return expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
  expect(await p.json('reconcile')).toMatchObject({ steps: [], problems: [{ code: 'exec.failed' }] })
  expect(await p.condition('a', 'ExecAvailable')).toMatchObject({ status: 'Unknown', reason: 'ExecFailed' })
})

test('exec takes piped input, and does not hang on a pipe that stays silent', async () => {
  const { p } = await setUp()
  p.declare(echo('a'))
  await p.apply()
  expect((await p.spawn(['exec', 'a', '--', 'cat'], { input: 'piped' })).stdout).toBe('piped')
  expect((await p.spawn(['exec', 'a', '--', 'echo', 'ran'], { stdin: 'pipe' })).stdout).toBe('ran')
})

test('a gateway that is down holds up only its own sandboxes', async () => {
  const { os, p } = await setUp()
  os.configure({ down: ['other'] })
  p.declare(echo('a'), echo('b', { openshell: { gateway: 'other' } }))
  const result = await p.json('reconcile')
  expect(result).toMatchObject({
    problems: [{ sandbox: 'b', code: 'gateway.down' }],
    sandboxes: [{ name: 'a', ready: true }],
  })
})

test('a tunnel that keeps its pipes, and a stdin that never closes, hold up no run', async () => {
  const { p } = await setUp()
  p.declare(echo('a'))
  expect(await p.piped()).toContain(`http://127.0.0.1:${BASE}`)
})
