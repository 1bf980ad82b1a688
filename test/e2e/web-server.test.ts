// The page's server, without a browser: who gets in, what it knows, and what it costs the sandboxes.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { health, killTunnel } from '../support/net.ts'
import { codes, echo, sandbox, testProject } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'
import { until } from '../support/until.ts'
import { ask, detailOf, fleetOf, isIn, startServingWatcher, startUi, streamOf } from '../support/web.ts'

const TOKEN = 'a-token-of-the-test-0123456789'
const PAGE = ['/', '/app.js', '/sandboxes/a/logs', '/api/events']
const PROBES = ['/metrics', '/healthz', '/readyz']

const statuses = (url, paths, headers?) =>
  Promise.all(paths.map(async (path) => (await ask(url + path, headers)).status))
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true }).map((path) => [path, statSync(join(folder, path)).mtimeMs])
const killAgent = async (p, name) => process.kill((await health(p.registry()[name].ports.api)).pid, 'SIGKILL')

describe('access', () => {
  test('on loopback, the page answers only to names of loopback, only to GET, and not to other sites', async () => {
    const p = testProject()
    const { url, port, stop } = await startUi(p)
    for (const host of [`127.0.0.1:${port}`, 'LOCALHOST:8080', `[::1]:${port}`, '127.0.0.2'])
      expect(await statuses(url, PAGE, { host }), host).toEqual([200, 200, 200, 200])
    for (const host of [`example.test:${port}`, 'localhost.example.test', '127.0.0.1.example.test', 'a@localhost'])
      expect(await statuses(url, PAGE, { host }), host).toEqual([403, 403, 403, 403])
    expect(await statuses(url, ['/', '/api/events'], { 'sec-fetch-site': 'same-site' })).toEqual([200, 403])
    for (const method of ['POST', 'PUT', 'DELETE'])
      expect((await ask(`${url}/api/events`, {}, method)).status).toBe(405)
    const unknown = ['/metrics', '/..%2fcli.js', '/api/sandboxes/nobody', '/api/sandboxes/nobody/denied', '//', '/%']
    expect(await statuses(url, unknown)).toEqual(unknown.map(() => 404))
    expect((await ask(url)).headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';/)
    expect(codes(await p.json('ui', '--listen', port))).toEqual(['listen.failed'])
    expect([(await stop()).exitCode, existsSync(p.state)]).toEqual([0, false])
  })

  test('beyond loopback and without a token, ui does not start, and a watcher serves all but the page', async () => {
    const p = testProject()
    expect(await p.json('ui', '--listen', '0.0.0.0:0')).toMatchObject({ exitCode: 1, problems: [{ code: 'ui.token' }] })
    p.declare(echo('a', { running: false }))
    const watcher = await startServingWatcher(p, '0.0.0.0:0')
    await until(async () => (await watcher.get('/readyz')).ok)
    expect(await statuses(watcher.url, PROBES, { host: 'example.test' })).toEqual([200, 200, 200])
    expect(await statuses(watcher.url, PAGE)).toEqual([403, 403, 403, 403])
    expect((await ask(watcher.url)).body).toContain('SANDKEEPER_UI_TOKEN')
    expect(watcher.log().filter(({ code }) => code === 'ui.token')).toMatchObject([{ level: 'warn' }])
  })

  test.each(['0.0.0.0:0', '0'])('with a token, on %s, only its bearer gets data, under any name', async (address) => {
    const p = testProject({ env: { SANDKEEPER_UI_TOKEN: TOKEN } })
    const watcher = await startServingWatcher(p, address)
    const data = ['/', '/api/fleet', '/api/events', `/api/events?token=${TOKEN}`, '/api/sandboxes/a/logs']
    for (const authorization of ['', TOKEN, 'Bearer ', `Bearer ${TOKEN}x`, `Bearer ${TOKEN.slice(0, -1)}`])
      expect(await statuses(watcher.url, data, { authorization })).toEqual(data.map(() => 401))
    const bearer = { host: 'example.test', authorization: `Bearer ${TOKEN}` }
    expect(await statuses(watcher.url, PAGE, bearer)).toEqual([200, 200, 200, 200])
    expect(await statuses(watcher.url, PROBES.slice(0, 2))).toEqual([200, 200])
    expect(watcher.text()).not.toContain(TOKEN)
  })

  test("the service's unit never holds the token, and its installation says where that belongs", async () => {
    const p = testProject({ env: { SANDKEEPER_UI_TOKEN: TOKEN } })
    p.write('bin/systemctl', '#!/bin/sh\n', { mode: 0o755 })
    p.env.PATH = `${p.dir}/bin:${p.env.PATH}`
    const { file, problems } = await p.json('service', 'install', '--listen')
    expect(problems.filter(({ code }) => code === 'service.secret')).toMatchObject([
      { message: expect.stringContaining('Add SANDKEEPER_UI_TOKEN=...') },
    ])
    expect(readFileSync(file, 'utf8') + p.transcript.join()).not.toContain(TOKEN)
  })
})

test('an open page runs nothing in a sandbox but the reading of its log, and ui writes nothing', async () => {
  const { os, p } = await standInProject()
  await os.handMade('theirs', os.echoPort + 15)
  p.declare(echo('a'), sandbox('theirs', { agent: 'echo', adopt: true, ports: { api: os.echoPort + 15 } }))
  await p.apply()
  const execs = () => os.calls().filter((call) => /\bexec\b/.test(JSON.stringify(call))).length
  const browse = async (url) => {
    const fleet = await fleetOf(url)
    for (const name of ['a', 'theirs']) {
      await fleet.row(name, isIn('Ready'))
      expect(await statuses(`${url}/api`, ['/events', `/sandboxes/${name}/denied`])).toEqual([200, 200])
    }
    return (await detailOf(url, 'a')).observed.by
  }
  const [atFirst, files] = [execs(), filesIn(p.state)]
  expect(atFirst).toBeGreaterThan(0)
  const ui = await startUi(p)
  expect(await browse(ui.url)).toBe('probe')
  expect([execs(), filesIn(p.state)]).toEqual([atFirst, files])

  const log = await streamOf(`${ui.url}/api/sandboxes/a/logs`)
  await until(() => log.messages.length > 0)
  expect(log.messages[0].text).toContain('echo agent a is listening')
  // The next read may have begun.
  expect(execs() - atFirst - log.messages.length).toBeLessThanOrEqual(1)
  await ui.stop()

  const watcher = await startServingWatcher(p)
  await until(async () => (await watcher.get('/readyz')).ok)
  const afterPasses = execs()
  expect([await browse(watcher.url), await browse((await startUi(p)).url)]).toEqual(['watcher', 'watcher'])
  expect(execs()).toBe(afterPasses)
})

test('without a watcher, a lost forward, a stopped sandbox and a damaged registry show', async () => {
  const p = testProject()
  p.declare(echo('a'), echo('b', { running: false }))
  await p.apply()
  await p.run('snapshot', 'create', 'a')
  const fleet = await fleetOf((await startUi(p)).url)
  const [{ taken }] = (await p.json('snapshot', 'list', 'a')).snapshots
  expect(await fleet.row('a', isIn('Ready'))).toMatchObject({ faults: [], lastSnapshot: Date.parse(taken) })
  expect(await fleet.row('b', isIn('Stopped'))).toMatchObject({ faults: [] })
  expect(fleet.summary()).toMatchObject({ watcher: 'none', faults: [] })

  await killTunnel(p.registry().a.ports.api)
  expect((await fleet.row('a', isIn('Degraded'))).faults).toMatchObject([
    { message: expect.stringContaining('is not forwarded'), command: 'sandkeeper reconcile --name a' },
  ])

  const registry = readFileSync(join(p.state, 'registry.json'))
  p.write('state/registry.json', '{')
  await fleet.row('b', isIn('Unknown'))
  p.write('state/registry.json', registry)
  expect(fleet.summary().faults).toMatchObject([{ message: expect.stringContaining('registry.json is damaged') }])
  await fleet.row('b', isIn('Stopped'))
  await p.run('destroy', 'b', '--yes', '--no-snapshot')
  await until(() => fleet.messages.some(({ removed }) => removed.includes('b')))
})

test('the timeline outlives its watcher, shows the time without one, and ends with its sandbox', async () => {
  const p = testProject()
  p.declare(echo('a'))
  const first = await startServingWatcher(p)
  const fleet = await fleetOf(first.url)
  await fleet.row('a', isIn('Ready'))
  await killAgent(p, 'a')
  await fleet.row('a', ({ restarts, state }) => restarts === 1 && state === 'Ready')
  await first.stop()

  expect(JSON.parse(readFileSync(join(p.state, 'sightings/a.json'), 'utf8'))).toMatchObject({
    version: 1,
    pid: first.child.pid,
  })

  const second = await startServingWatcher(p)
  await (await fleetOf(second.url)).row('a', isIn('Ready'))
  const { history, marks } = await detailOf(second.url, 'a')
  expect(history.slice(-5)).toMatchObject([
    { readiness: 'ready' },
    { readiness: 'down', why: 'the agent is not running' },
    { readiness: 'ready' },
    { readiness: 'unknown' },
    { readiness: 'ready' },
  ])
  expect(marks.map(({ kind }) => kind)).toEqual(['change', 'change', 'restart'])

  p.declare(echo('b', { running: false }))
  await p.run('destroy', 'a', '--yes', '--no-snapshot')
  await until(() => readdirSync(join(p.state, 'sightings')).join() === 'b.json')
})

test('a dry run shows its drift as the pending plan, without secrets, and writes nothing', async () => {
  const p = testProject({ env: { OLD: 'the-old-secret-value', NEW: 'the-new-secret-value' } })
  p.declare(echo('a', { env: { MODE: 'old', KEY: { fromEnv: 'OLD' } } }))
  await p.apply()
  const key = (await p.run('key', 'a')).stdout
  await p.sh('a', `echo "$0 ${p.env.OLD} ${key} password=not-ours-but-labelled" >> $R/run/sandkeeper-agent/api.log`)
  p.declare(echo('a', { env: { MODE: 'new', KEY: { fromEnv: 'NEW' } } }), echo('b'))
  const files = filesIn(p.state)
  const { url } = await startServingWatcher(p, '0', '--dry-run')
  const fleet = await fleetOf(url)
  await fleet.row('b', ({ state, pendingSteps }) => state === 'Pending' && pendingSteps > 0)
  await fleet.row('a', ({ state, pendingSteps }) => state === 'Ready' && pendingSteps > 0)
  const detail = await detailOf(url, 'a')
  expect(detail.plan.flatMap(({ changes }) => changes)).toContainEqual({
    what: 'env.MODE',
    before: '"old"',
    after: '"new"',
  })

  const log = await streamOf(`${url}/api/sandboxes/a/logs`)
  await until(() => log.messages.length > 0)
  expect(log.messages[0].text).toContain('[secret] [secret] password=[secret]')
  const shown = JSON.stringify([fleet.messages, detail, log.messages, (await ask(`${url}/api/events`)).body])
  for (const secret of [p.env.OLD, p.env.NEW, key]) expect(shown).not.toContain(secret)
  expect([fleet.summary().watcher, filesIn(p.state)]).toEqual(['dry-run', files])
})

test('a log that stays open hides a secret that is rotated meanwhile', async () => {
  const p = testProject({ env: { KEY: 'the-first-value' } })
  p.declare(echo('a', { env: { KEY: { fromEnv: 'KEY' } } }))
  await p.apply()
  const { messages } = await streamOf(`${(await startUi(p)).url}/api/sandboxes/a/logs`)
  await until(() => messages.length > 0)
  p.env.KEY = 'the-second-value'
  await p.apply()
  await p.sh('a', 'echo "from the-first-value to the-second-value" >> $R/run/sandkeeper-agent/api.log')
  expect((await until(() => messages.find(({ text }) => text.includes('from')))).text).toContain(
    'from [secret] to [secret]',
  )
})

test('only so many logs are read at once, and a closed one makes room', async () => {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  const path = `${(await startUi(p)).url}/api/sandboxes/a/logs`
  const open = await Promise.all(Array.from({ length: 8 }, () => streamOf(path)))
  expect([open.map(({ status }) => status), (await ask(path)).status]).toEqual([Array(8).fill(200), 429])
  open.forEach(({ close }) => close())
  const { body } = await until(async () => {
    const answer = await ask(`${path}?process=other`)
    return answer.status === 200 && answer
  })
  expect(JSON.parse(body).error).toContain('a has no process "other"')
})

test('requests are answered during first passes that start no program', async () => {
  const p = testProject({ hostSpec: { runtime: 'local', portRanges: { echo: { api: '10000-10999' } } } })
  p.declare(...Array.from({ length: 1000 }, (_, index) => echo(`s${index}`)))
  const watcher = await startServingWatcher(p, '0', '--dry-run')
  await until(() => watcher.steps('s0').length > 0)
  expect(await (await watcher.get('/readyz')).text()).toBe('starting\n')
})
