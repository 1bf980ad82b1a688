import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test, vi } from 'vitest'
import { selfTest } from '../../controller/operations/doctor/self-test/run.ts'
import { createDependencies } from '../../controller/wiring.ts'
import { LINE } from '../stand-in/index.ts'
import { must } from '../support/must.ts'
import { tunnelsOn } from '../support/net.ts'
import { codes, echo } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'
import { until } from '../support/until.ts'

const SECOND_ADDRESS = '127.0.0.2'
vi.mock('node:os', async (real) => ({
  ...(await real()),
  networkInterfaces: () => ({ lo: [{ address: SECOND_ADDRESS }] }),
}))

const ALL = ['create', 'exec', 'launch', 'upload', 'forward', 'placeholder', 'policy', 'stop', 'start', 'delete']
const NOTHING = { sandboxes: [], providers: [], profiles: [], containers: [] }
const named = (findings, status) => findings.filter((each) => each.status === status).map((each) => each.assumption)
const errors = ({ problems }) => codes({ problems: problems.filter(({ severity }) => severity === 'error') })
const recordOf = (p) => join(p.state, 'self-test.json')

const holdings = ({ state }) => ({
  sandboxes: state
    .all('gateways/lab/default/sandboxes')
    .filter(({ goneAt }) => !goneAt)
    .map(({ name }) => name),
  providers: state.names('gateways/lab/default/providers'),
  profiles: state.names('gateways/lab/default/profiles'),
  containers: state.names('containers'),
})

/** On a clock where each pause counts for 15 s, so that a wait in vain is short. */
function impatiently(os, p, change = (runtime) => runtime) {
  let now = 0
  const clock = { now: () => now, sleep: (ms) => sleep(ms).then(() => void (now += 15_000)) }
  const real = createDependencies(p.state, os.env)
  const deps = { ...real, clock, runtime: (place) => change(real.runtime(place)) }
  return selfTest(deps, [{ runtime: 'openshell', gateway: 'lab', workspace: 'default' }])
}

/** Starts a self-test, and gives it once it has come to that assumption. */
async function reach(p, assumption) {
  const run = p.spawn(['doctor', '--self-test', '-o', 'json'])
  let said = ''
  run.stderr.on('data', (chunk) => (said += chunk))
  await until(() => said.includes(`: ${assumption}\n`), 120_000, 5)
  return { run, intent: JSON.parse(readFileSync(recordOf(p), 'utf8')).runs[0] }
}

test('it passes, and leaves the gateway and its other sandboxes as they were', async () => {
  const { os, p } = await standInProject(undefined, { KEY: 'a-key-of-the-user' })
  p.declare(echo('a', { credentials: { KEY: { fromEnv: 'KEY', hosts: ['api.example.com'] } } }))
  await p.apply()
  const [before, registry] = [holdings(os), p.registry()]

  const result = await p.json('doctor', '--self-test')
  expect([result.exitCode, errors(result), named(result.selfTest, 'ok')]).toEqual([0, [], ALL])
  expect(result.selfTest[5].message).toBe('swapped in: bearer, basic, header, query, path, body')
  expect([holdings(os), p.registry(), existsSync(recordOf(p))]).toEqual([before, registry, false])
  expect((await p.plan()).steps).toEqual([])
})

// `npm test` runs these on 0.1 only, and `npm run test:0.0` on the other line.
test.runIf(process.env.SANDKEEPER_TEST_OPENSHELL).each([
  ['create', ALL.slice(1)],
  ['exec', ['launch', 'upload', 'forward', 'placeholder', 'policy', 'start']],
  ['launch', ['forward']],
  ['upload', []],
  ['forward', []],
  ['placeholder', []],
  ['policy', []],
  ['stop', ['start']],
  ['start', []],
  ['delete', []],
])('a gateway with a broken %s fails by that name', async (broken, skipped) => {
  const { os, p } = await standInProject()
  os.configure({ broken })
  const { findings, problems } = await must(impatiently(os, p))
  expect([named(findings, 'error'), named(findings, 'skipped'), named(findings, 'warning')]).toEqual([
    [broken],
    skipped,
    [],
  ])
  expect(findings.flatMap(({ because }) => because ?? [])).toEqual(skipped.map(() => broken))
  if (broken === 'delete')
    expect([codes({ problems }), existsSync(recordOf(p))]).toEqual([['self-test.leftover'], true])
  else expect([problems, holdings(os), existsSync(recordOf(p))]).toEqual([[], NOTHING, false])
})

test.runIf(LINE === '0.1')('a release without the path placement passes, and says what it lacks', async () => {
  const { os, p } = await standInProject({ version: '0.1.8', driver: 'podman' })
  const { findings } = await must(impatiently(os, p))
  expect(named(findings, 'ok')).toEqual(ALL)
  expect(findings[5].message).toMatch(/^swapped in: bearer, basic, header, query, body; .*no path placement/)
})

test.runIf(LINE === '0.0')(
  'a sandbox that cannot reach this host gives a warning, and no verdict on placeholders',
  async () => {
    const { os, p } = await standInProject()
    // The sandbox names an address to which the stand-in's proxy does not lead.
    const misled = ({ text }) => ({
      is: 'file',
      text: JSON.stringify({ ...JSON.parse(text), address: SECOND_ADDRESS }),
    })
    const { findings } = await must(
      impatiently(os, p, (runtime) => ({
        ...runtime,
        guest: (...call) => runtime.guest(...call).map((reply) => (call[1] === 'file.read' ? misled(reply) : reply)),
      })),
    )
    expect([named(findings, 'warning'), named(findings, 'ok').length]).toEqual([['placeholder'], 9])
    expect(findings[5].message).toContain(`does not reach ${SECOND_ADDRESS}`)
  },
)

test.runIf(LINE === '0.0')('without an engine it needs --image, and it names a gateway-wide policy', async () => {
  const { os, p } = await standInProject(undefined, { SANDKEEPER_ENGINE: 'none' })
  expect((await p.json('doctor', '--self-test')).selfTest[0]).toMatchObject({
    status: 'error',
    next: expect.stringContaining('--image'),
  })
  os.configure({ globalPolicy: { version: 1 } })
  const result = await p.json('doctor', '--self-test', '--image', 'plain:1')
  expect([errors(result), holdings(os)]).toEqual([['self-test.placeholder', 'self-test.policy'], NOTHING])
  expect(result.selfTest[6].next).toContain('openshell policy delete --global')
})

test('a signal lets it clear up, and only one runs at a time', async () => {
  const { os, p } = await standInProject()
  const { run, intent } = await reach(p, 'exec')
  run.kill('SIGSTOP')
  expect(errors(await p.json('doctor', '--self-test'))).toEqual(['lock.busy'])
  run.kill(LINE === '0.0' ? 'SIGINT' : 'SIGTERM')
  run.kill('SIGCONT')
  const { stdout, exitCode } = await run
  expect([exitCode, errors(JSON.parse(stdout))]).toEqual([1, ['self-test.interrupted']])
  expect(named(JSON.parse(stdout).selfTest, 'skipped')).toContain('delete')
  expect([holdings(os), await tunnelsOn(intent.port), existsSync(recordOf(p))]).toEqual([NOTHING, [], false])
})

test("the next run clears away what a killed one left, but not a stranger's sandbox of a recorded name", async () => {
  const { os, p } = await standInProject()
  const { run, intent } = await reach(p, 'placeholder')
  run.kill('SIGKILL')
  await run
  expect([holdings(os).sandboxes, (await tunnelsOn(intent.port)).length]).toEqual([[intent.name], 1])
  expect(codes(await p.json('doctor'))).toContain('doctor.leftovers')

  const name = 'selftest-0123456789'
  await os.run('openshell', ['-g', 'lab', 'sandbox', 'create', '--name', name, '--from', 'plain:1'])
  const runs = [intent, { ...intent, name, mark: '0'.repeat(24), id: undefined, providers: [] }]
  writeFileSync(recordOf(p), JSON.stringify({ version: 1, runs }))
  os.inject({ on: 'sandbox create', error: 'no room' })
  const next = await p.run('doctor', '--self-test')
  expect(next.stdout).toMatch(/^error +create +.*no room[^]*^skipped +exec +not tried, because create failed/m)
  expect(holdings(os)).toEqual({ ...NOTHING, sandboxes: [name], containers: [expect.any(String)] })
  expect([next.exitCode, await tunnelsOn(intent.port), existsSync(recordOf(p))]).toEqual([1, [], false])
})

test('it does not start on a gateway that is down, on invalid specs, or on a record that it cannot read', async () => {
  const { os, p } = await standInProject()
  p.write('state/self-test.json', '{"version": 2}')
  expect(errors(await p.json('doctor', '--self-test'))).toEqual(['state.newer'])
  os.configure({ down: ['lab'] })
  expect(errors(await p.json('doctor', '--self-test'))).toEqual(['doctor.gateway', 'self-test.not-run'])
  os.configure({ down: [] })
  p.declare(echo('a', { nonsense: true }))
  expect(errors(await p.json('doctor', '--self-test'))).toEqual(['doctor.specs', 'self-test.not-run'])
  expect([holdings(os), readFileSync(recordOf(p), 'utf8')]).toEqual([NOTHING, '{"version": 2}'])
})
