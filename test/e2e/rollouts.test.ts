import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { serve } from '../support/net.ts'
import { codes, echo, host, kinds, RANGES, testProject } from '../support/project.ts'
import { repositoryFor } from '../support/repository.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'

const LOCAL = { runtime: 'local', portRanges: RANGES }
const short = (commit) => commit.slice(0, 8)
const moodOf = async (p, name) =>
  JSON.parse(readFileSync(join((await p.status(name)).home, 'config.json'), 'utf8')).mood

test('a plan shows the stages, a saved one takes them in order, and events carry before and after', async () => {
  const p = testProject()
  const declareHost = (TZ, batch = 2) =>
    p.write(
      'specs/host.yaml',
      stringify(
        host({ ...LOCAL, rollout: { first: { stage: 'canary' }, batch, soak: '1s' }, defaults: { env: { TZ } } }),
      ),
    )
  declareHost('UTC')
  p.declare(echo('a'), echo('b'), echo('c', {}, { stage: 'canary' }), echo('d'))
  await p.apply()

  declareHost('CET')
  const { stdout, exitCode } = await p.run('reconcile', '--dry-run', '--detailed-exitcode', '--out', 'plan.json')
  expect(exitCode).toBe(2)
  expect(stdout).toMatch(/~ c \(update\)\n {2}in stage 1 of the rollout:\n {4}record the spec/)
  expect(stdout).toContain('Rollout:\n  stage 1: c\n  stage 2: a, b\n  stage 3: d\n\nPlan: 4 to update.')
  const plan = await p.plan()
  expect(plan.steps.filter(({ downtime }) => downtime).map(({ sandbox, stage }) => `${sandbox}${stage}`)).toEqual([
    'a2',
    'b2',
    'c1',
    'd3',
  ])
  expect(existsSync(join(p.state, 'rollout.json'))).toBe(false)

  declareHost('CET', 3)
  expect(codes(await p.json('apply', 'plan.json'))).toEqual(['plan.stale'])
  declareHost('CET')
  expect(await p.json('apply', 'plan.json')).toMatchObject({ exitCode: 0, problems: [] })
  const { events } = await p.json('events')
  const story = events.slice(events.findIndex(({ kind }) => kind === 'rollout'))
  expect(story.filter(({ kind }) => kind === 'rollout').map(({ message }) => message)).toEqual([
    'stage 1 of 3 of the rollout begins: c',
    'stage 1 of 3 of the rollout is Ready, and soaks',
    'stage 2 of 3 of the rollout begins: a, b',
    'stage 2 of 3 of the rollout is Ready, and soaks',
    'stage 3 of 3 of the rollout begins: d',
    'the rollout is complete: c, a, b, d',
  ])
  const starts = story.filter(({ kind }) => kind === 'agent.start')
  expect(starts.map(({ sandbox }) => sandbox).join('')).toMatch(/^c(ab|ba)d$/)
  expect(starts[0].changes).toEqual([{ what: 'env.TZ', before: '"UTC"', after: '"CET"' }])
  expect((await p.run('events', 'c')).stdout).toContain('[~ env.TZ: "UTC" -> "CET"]')
  expect((await p.run('status')).stdout).toContain('Rollout: complete.')
  expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
})

test('a refused commit, a missing secret and a blocked replacement each show in status, events, metrics and an alert', async () => {
  const webhook = await serve(() => [200, 'ok'])
  onTestFinished(webhook.close)
  const hostSpec = { ...LOCAL, alerts: { webhook: { fromEnv: 'HOOK' } } }
  const p = testProject({ hostSpec, env: { HOOK: `http://127.0.0.1:${webhook.port}/` } })
  const repo = await repositoryFor(p)
  p.declare(echo('a'))
  let good = await repo.commit()
  const watcher = await startWatcher(p, ...repo.pull, '--allow', 'env', '--poll', '1s', '--listen', '0')
  onTestFinished(watcher.stop)
  await until(async () => (await watcher.get('/readyz')).ok)
  const agent = await p.launchRecord('a')
  const alerts = () => webhook.requests.map(({ body }) => JSON.parse(body).text)
  const failing = async () => (await (await watcher.get('/metrics')).text()).match(/^sandkeeper_s\w+_failing.*/gm) ?? []

  const missing = { env: { TOKEN: { fromEnv: 'UNSET' } } }
  for (const [documents, sandbox, code, cause] of [
    [[echo('a', { runing: false })], undefined, 'spec.unknown-key', 'specs/fleet.yaml:7: '],
    [[echo('a', missing)], 'a', 'secret.needed', 'UNSET'],
    [[echo('a'), echo('b', missing)], 'b', 'secret.needed', 'UNSET'],
    [[echo('a', { resources: { cpu: 2 } })], 'a', 'sandbox.needs-replace', 'resources'],
  ]) {
    const told = alerts().length
    p.declare(...documents)
    const commit = await repo.commit()
    await until(() => alerts().length > told)
    const message = expect.stringMatching(new RegExp(`commit ${short(commit)} is not applied: .*${cause}`))
    expect(alerts().slice(told)).toEqual([message])
    const status = await p.json('status')
    expect(status).toMatchObject({
      exitCode: 0,
      sandboxes: [{ name: 'a', ready: true }],
      sources: [{ commit: sandbox ? commit : good }],
      failures: [{ ...(sandbox && { sandbox }), commit, code }],
      problems: [{ severity: 'warning', code: sandbox ? 'spec.not-applied' : 'source.failing', message }],
    })
    const { events } = await p.json('events')
    expect(events.filter((each) => each.commit === commit)).toMatchObject([
      { kind: 'sync.failed', sandbox: sandbox ?? '', message },
    ])
    expect(await failing()).toEqual([expect.stringContaining(`commit="${commit}",code="${code}"} 1`)])

    p.declare(echo('a'))
    good = await repo.commit()
    await until(() => alerts().length > told + 1)
    expect([alerts().slice(told + 1), await failing()]).toEqual([[expect.stringContaining('recovered')], []])
  }
  expect([(await p.json('status')).problems, await p.launchRecord('a')]).toEqual([[], agent])
})

test('a one-shot run of specs that do not load shows in status until they do', async () => {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  p.declare(echo('a', { runing: false }))
  await p.plan()
  expect(codes(await p.json('status'))).toEqual([])
  await p.run('reconcile')
  const { stderr, exitCode } = await p.run('status')
  expect([exitCode, stderr]).toEqual([0, expect.stringMatching(/the specs are not applied: .*fleet.yaml:7: /)])
  p.declare(echo('a'))
  await p.apply()
  expect(codes(await p.json('status'))).toEqual([])
})

test('pin holds a pulling host at a commit, through new commits and a rewritten history, until unpin', async () => {
  const p = testProject()
  const repo = await repositoryFor(p)
  const commit = (mood) => (p.declare(echo('a', { agentConfig: { mood } })), repo.commit())
  const reaches = (wanted) => until(async () => (await p.json('status')).sandboxes[0]?.commit === wanted, 60_000, 500)
  const calm = await commit('calm')
  expect(codes(await p.json('pin', short(calm)))).toEqual(['pin.no-source'])
  const bold = await commit('bold')
  await p.apply(...repo.pull)
  for (const [id, code] of [
    ['main', 'usage'],
    ['0123456789ab', 'pin.unknown'],
    [await repo.git('rev-parse', 'HEAD^{tree}'), 'pin.unknown'],
  ])
    expect(await p.json('pin', id)).toMatchObject({ exitCode: 1, problems: [{ code }] })

  // It never polls in this test, so only the pin can wake it.
  let watcher = await startWatcher(p, ...repo.pull, '--poll', '1h', '--resync', '1h')
  onTestFinished(() => watcher.stop())
  await reaches(bold)
  expect(await p.json('pin', calm.slice(0, 7).toUpperCase())).toMatchObject({ exitCode: 0, pins: [{ commit: calm }] })
  await reaches(calm)
  expect(await moodOf(p, 'a')).toBe('calm')
  await watcher.stop()

  await repo.git('checkout', '--orphan', 'new')
  await repo.git('branch', '-M', 'main')
  const wild = await commit('wild')
  for (const result of [await p.plan(...repo.pull), await p.apply(...repo.pull)])
    expect([kinds(result), codes(result)]).toEqual([[], ['git.pinned']])
  expect((await p.run('status')).stdout).toContain(`at ${short(calm)}, pinned at ${short(calm)}.`)

  watcher = await startWatcher(p, ...repo.pull, '--poll', '1h', '--listen', '0')
  await until(async () => (await watcher.get('/readyz')).ok)
  expect(await (await watcher.get('/metrics')).text()).toMatch(/^sandkeeper_source_pinned\{.*\} 1$/m)
  // The folders of commits that are not in use are removed after an hour.
  rmSync(join(p.state, 'git', readdirSync(join(p.state, 'git'))[0], wild), { recursive: true })
  expect(await p.json('unpin')).toMatchObject({ exitCode: 0, pins: [{ commit: calm }] })
  await reaches(wild)
  expect([await moodOf(p, 'a'), codes(await p.json('unpin'))]).toEqual(['wild', ['pin.none']])
  expect((await p.json('events')).events.flatMap(({ kind }) => (/pin/.test(kind) ? kind : []))).toEqual([
    'pin',
    'unpin',
  ])
})

test("the manual's staging and production share one base, pulled or from a checkout", async () => {
  const [staging, production] = [testProject({ hostSpec: null }), testProject({ hostSpec: null })]
  cpSync('docs/examples/environments', join(staging.dir, 'specs'), { recursive: true, verbatimSymlinks: true })
  for (const name of ['staging', 'production']) {
    const document = parse(readFileSync(join(staging.dir, `specs/${name}/host.yaml`), 'utf8'))
    staging.write(`specs/${name}/host.yaml`, stringify({ ...document, spec: { ...document.spec, portRanges: RANGES } }))
  }
  const repo = await repositoryFor(staging)
  await repo.commit()
  const stateOf = async (p) => {
    const { home, conditions } = await p.status('writer')
    const { writer, scout } = p.registry()
    const { tone } = JSON.parse(readFileSync(join(home, 'config.json'), 'utf8'))
    return {
      tone,
      snapshots: conditions.some(({ type }) => type === 'SnapshotsCurrent'),
      protect: writer.protect,
      scout: scout.running,
    }
  }

  expect(codes(await staging.apply('specs/staging'))).toEqual([])
  const pull = ['--git', repo.url, '--path', 'specs/production']
  expect(codes(await production.apply(...pull, '--allow', 'local'))).toEqual([])
  expect([await stateOf(staging), await stateOf(production)]).toEqual([
    { tone: 'playful', snapshots: false, protect: false, scout: false },
    { tone: 'formal', snapshots: true, protect: true, scout: true },
  ])

  // An override needs the operator's word as the Sandbox itself would. Without its protection, the test can clear it away.
  const override = (writer) =>
    staging.write('specs/production/host.yaml', stringify(host({ ...LOCAL, overrides: { writer } }, 'production')))
  override({ env: { KEY: { fromCommand: ['true'] } } })
  await repo.commit()
  expect((await production.plan(...pull, '--allow', 'local')).problems[0]).toMatchObject({
    code: 'git.not-allowed',
    file: 'specs/production/host.yaml',
  })
  override({})
  await repo.commit()
  await production.apply(...pull, '--allow', 'local')
})
