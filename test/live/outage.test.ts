// Outages of the gateway and the engine, and what else a host does to its containers.
import { cpSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { health, serve } from '../support/net.ts'
import { codes, echo, host, kinds } from '../support/project.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'
import { LIVE_LINE } from './lab.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()
const testOn01 = test.runIf(LIVE_LINE === '0.1')
const OUTAGE_MS = 180_000
const TIMEOUT_MS = 300_000

async function createProject(...documents) {
  const project = stage.testProject()
  project.declare(...documents)
  await project.apply()
  return project
}

async function isServing(project) {
  const records = Object.entries(project.registry())
  const replies = await Promise.all(records.map(([, { ports }]) => health(ports.api)))
  return records.every(([name], index) => replies[index]?.sandbox === name)
}

async function listPhases() {
  const listed = JSON.parse((await stage.openshell('sandbox', 'list', '-o', 'json')).stdout)
  return (listed.sandboxes ?? listed).map(({ phase }) => phase)
}

const waitForPhase = (phase) => until(async () => (await listPhases()).every((each) => each === phase), TIMEOUT_MS, 500)

/** Starts the gateway, and returns the time from its first answer until `heal` has ended. */
async function measureRecovery(heal) {
  await stage.startGateway('lab')
  const startedAt = performance.now()
  await heal()
  return performance.now() - startedAt
}

test(
  'after a three-minute outage the watcher heals five agents within twice the time of a one-shot run, with two alerts',
  { timeout: 900_000 },
  async () => {
    const project = await createProject(...['a', 'b', 'c', 'd', 'e'].map((name) => echo(name)))
    await stage.end('lab')
    // The gateway starts its sandboxes one after another, and a run can heal only those that are Ready.
    const oneShotMs = await measureRecovery(() => waitForPhase('Ready').then(() => project.apply()))
    expect(await isServing(project)).toBe(true)

    const webhook = await serve(() => [200, {}])
    onTestFinished(webhook.close)
    const listAlerts = () => webhook.requests.map(({ body }) => JSON.parse(body).text)
    project.env.HOOK = `http://127.0.0.1:${webhook.port}/`
    const settings = { openshell: { gateway: 'lab' }, alerts: { webhook: { fromEnv: 'HOOK' } } }
    project.write('specs/host.yaml', stringify(host(settings, 'east')))
    const watcher = await startWatcher(project, '--listen', '0')
    onTestFinished(watcher.stop)
    await until(async () => (await watcher.get('/readyz')).ok, TIMEOUT_MS)

    await stage.end('lab')
    await sleep(OUTAGE_MS)
    const alertsDuringOutage = listAlerts()
    const watcherMs = await measureRecovery(() => until(() => isServing(project), TIMEOUT_MS, 250))
    console.log(`five agents serve after ${Math.round(watcherMs)} ms; a one-shot run needs ${Math.round(oneShotMs)} ms`)
    expect(watcherMs).toBeLessThan(2 * oneShotMs)

    await until(() => listAlerts().length > 1)
    // The watcher reviews its alarms every 10 s.
    await sleep(12_000)
    expect(alertsDuringOutage).toHaveLength(1)
    expect(listAlerts()).toEqual([
      expect.stringMatching(/\(Host east\): a, b, c, d, e: not Ready for 2 min: gateway lab is unavailable/),
      expect.stringMatching(/\(Host east\): a, b, c, d, e: recovered: /),
    ])
    if (LIVE_LINE === '0.1') for (const { heals } of Object.values(project.registry())) expect(heals).toEqual([])
  },
)

testOn01('four kills of the gateway and a restart of the engine spend no budget', { timeout: 900_000 }, async () => {
  const project = await createProject(echo('a'))
  await project.sh('a', 'echo kept > .echo/note')
  const killGateway = () => stage.end('lab', 'SIGKILL').then(() => stage.startGateway('lab'))
  for (const inflict of [killGateway, killGateway, killGateway, killGateway, stage.restartEngine]) {
    await inflict()
    await waitForPhase('Error')
    await project.apply()
    expect(await isServing(project)).toBe(true)
  }
  expect(project.registry().a).toMatchObject({ revivals: [], heals: [], restarts: 0 })
  expect(await project.sh('a', 'cat .echo/note')).toBe('kept')
})

testOn01.each([
  ['under its gateway', (prune) => prune()],
  [
    'while its gateway is down',
    (prune) =>
      stage
        .end('lab')
        .then(prune)
        .then(() => stage.startGateway('lab')),
  ],
])('a stopped sandbox that is pruned %s returns with all of its files', { timeout: 600_000 }, async (_, around) => {
  const project = await createProject(echo('a'))
  await project.sh('a', 'echo kept > .echo/note && echo login > .netrc')
  project.declare(echo('a', { running: false }))
  expect(kinds(await project.apply())).toEqual(['spec.accept', 'agent.stop', 'workspace.save', 'sandbox.stop'])
  await around(() => stage.engine(['container', 'prune', '--force']))
  expect(codes(await project.json('status'))).toEqual(['sandbox.not-ready'])

  project.declare(echo('a'))
  await project.apply()
  expect([await project.sh('a', 'cat .echo/note .netrc'), await isServing(project)]).toEqual(['kept\nlogin', true])
  expect(await project.plan()).toMatchObject({ steps: [], problems: [] })
})

testOn01('an expired client certificate is named as such', async () => {
  const project = await createProject(echo('a'))
  const [home, mtls] = [join(stage.dir, 'lab'), join(stage.env.XDG_CONFIG_HOME, 'openshell/gateways/lab/mtls')]
  const certificate = join(mtls, 'tls.crt')
  const authority = ['-CA', join(home, 'ca.crt'), '-CAkey', join(home, 'ca.key')]
  const original = join(home, 'client/tls.crt')
  const request = await stage.run('openssl', [
    'req',
    '-new',
    '-key',
    join(mtls, 'tls.key'),
    '-subj',
    '/CN=expired',
    '-addext',
    'extendedKeyUsage=clientAuth',
  ])
  try {
    const signing = ['x509', '-req', '-copy_extensions', 'copy', ...authority, '-days', '0', '-out', certificate]
    await stage.run('openssl', signing, { input: request.stdout, stdin: 'pipe' })
    await sleep(2000)
    for (let attempt = 0; attempt < 3; attempt++) expect(codes(await project.plan())).toEqual(['gateway.tls'])
  } finally {
    cpSync(original, certificate)
  }
})

testOn01('a rate limit delays a run, and does not fail it', { timeout: 600_000 }, async () => {
  const file = join(stage.dir, 'lab/gateway.toml')
  const original = readFileSync(file, 'utf8')
  const restartWith = async (text) => {
    writeFileSync(file, text)
    await stage.restartGateway()
  }
  const limit = 'grpc_rate_limit_requests = 20\ngrpc_rate_limit_window_seconds = 8'
  await restartWith(original.replace('[openshell.gateway]', `$&\n${limit}`))
  onTestFinished(() => restartWith(original))
  const project = stage.testProject()
  project.declare(echo('a'))
  const isLimited = () =>
    stage.openshell('sandbox', 'list').then(
      () => false,
      ({ stderr }) => /rate limit/.test(stderr),
    )
  await until(async () => (await Promise.all(Array.from({ length: 25 }, isLimited))).includes(true))
  const plan = await project.plan()
  expect([codes(plan), kinds(plan)]).toEqual([[], expect.arrayContaining(['sandbox.create'])])
})
