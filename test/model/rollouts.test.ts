import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { namesByStage } from '../../reconcilers/model/rollout.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import { atEveryCrash } from './every-crash.ts'
import { DRIFT } from './drift.ts'
import { rolloutHistory, rolloutSurvives } from './rollout-histories.ts'
import { RolloutHost } from './rollouts.ts'
import { watchModel } from './watching.ts'

const NAMES = ['a', 'b', 'c', 'd', 'e']
const fleet = (rollout = { batch: 2, soak: '20s' }) => new RolloutHost(NAMES, ['c'], rollout).settle()
const codes = ({ problems }) => problems.map(({ code }) => code)
const pids = (host, names = NAMES) => names.map((name) => host.agent(name)?.pid)
const editions = (host) => Object.values(host.running()).join('')
const kill = (host, name) => DRIFT['agent dies'](host.model.sandboxes.get(name), host.model)
const alerts = ({ model }) => model.alerts.map((each) => (each.text ?? each).replace(/^sandkeeper on .*?: /, ''))

async function watching(host) {
  const it = await watchModel(host)
  await it.watcher.reload()
  await it.pass(1000)
  const commit = (...given) => (host.commit(...given), it.watcher.reload())
  return Object.assign(it, { commit })
}

test('whatever happens, changes keep their order, agents are healed, and a sound commit reaches all', () =>
  fc.assert(
    fc.property(rolloutHistory, (each) => rolloutSurvives(each)),
    { numRuns: Number(process.env.SANDKEEPER_TEST_HISTORIES ?? 400) / 10, seed: 1 },
  ))

test('the witness notices a fleet that changes at once', async () => {
  const host = await fleet()
  const loaded = host.loaded.bind(host)
  host.loaded = () => ({ ...loaded(), host: {} })
  host.commit()
  await host.reconcile()
  expect(host.model.violations).toContain('a began edition 1 before those that go first had soaked')
})

test('the plan shows the stages and writes nothing, and the run takes them, each after its soak', async () => {
  const host = await fleet()
  host.commit()
  host.model.effects.length = 0
  const { rollout, planned } = await host.reconcile({ dryRun: true })
  expect([namesByStage(rollout), host.model.effects]).toEqual([[['c'], ['a', 'b'], ['d', 'e']], []])
  expect(planned.map(({ plan }) => [plan.steps, plan.deferred.some(({ kind }) => kind === 'agent.stop')])).toEqual(
    NAMES.map(() => [[], true]),
  )

  const start = host.model.now
  expect(codes(await host.reconcile())).toEqual([])
  expect(NAMES.map((name) => Math.floor((host.began[1][name] - start) / 20_000))).toEqual([1, 1, 0, 2, 2])
  // The last stage has none to wait for.
  expect(host.model.now - start).toBeLessThan(60_000)
  expect([editions(host), host.stored().state, host.model.violations]).toEqual(['11111', 'complete', []])
})

test('a fatal commit reaches only the first, and the rest stay as they are and are healed on their old spec', async () => {
  const host = await fleet()
  const before = pids(host, ['a', 'b', 'd'])
  host.commit({ fatal: NAMES })
  expect(codes(await host.reconcile())).toEqual(['agent.exited', 'spec.stalled', 'rollout.halted'])
  kill(host, 'e')
  expect(codes(await host.reconcile())).toEqual(['spec.stalled', 'rollout.halted'])
  expect([editions(host), pids(host, ['a', 'b', 'd']), Object.keys(host.began[1])]).toEqual(['00000', before, ['c']])
  expect(codes(await host.reconcile({ dryRun: true }))).toEqual(['spec.stalled', 'rollout.halted'])
  // Neither a selection nor a pause of the one that failed is a way around the halt.
  expect(codes(await host.reconcile({ only: ['a'] }))).toEqual(['rollout.halted'])
  host.specs.c.paused = true
  expect(codes(await host.reconcile())).toEqual(['sandbox.paused', 'rollout.halted'])

  host.commit()
  expect([codes(await host.reconcile()), editions(host), host.model.violations]).toEqual([[], '22222', []])
})

test('a revert ends a halted rollout, and restarts nothing', async () => {
  const host = await fleet()
  const specs = { ...host.specs }
  host.commit({ fatal: NAMES })
  await host.reconcile()
  const before = pids(host)
  host.specs = specs
  expect([codes(await host.reconcile()), pids(host), host.stored()]).toEqual([[], before, null])
})

test('a failure in a later batch halts what is left', async () => {
  const host = await fleet()
  host.commit({ fatal: ['b'] })
  await host.reconcile()
  expect([editions(host), host.stored().halt.sandbox]).toEqual(['10100', 'b'])
})

test('a rotated key is staged like any other change', async () => {
  const host = await fleet()
  const inference = { baseUrl: 'https://one.test/v1', model: 'm', apiKey: { fromEnv: 'KEY_A' } }
  host.commit({ inference })
  await host.reconcile()
  host.model.now += 3_600_000
  host.env.KEY_A += '+'
  const it = await watching(host)
  await it.pass(10_000)
  const hasNewKey = (name) => Object.values(host.agent(name).secrets).includes(host.env.KEY_A)
  expect(NAMES.filter(hasNewKey)).toEqual(['c'])
  kill(host, 'e')
  await it.pass(5000)
  expect(NAMES.filter(hasNewKey)).toEqual(['c'])
  await it.pass(90_000)
  expect(NAMES.filter(hasNewKey)).toEqual(NAMES)
})

test('a change that interrupts nothing, a new sandbox and a stop wait for no turn', async () => {
  const host = await fleet()
  const [before, start] = [pids(host, ['a', 'b', 'c', 'd']), host.model.now]
  for (const name of NAMES) host.specs[name] = { ...host.specs[name], network: { allow: ['one.test:443'] } }
  host.specs.e.running = false
  host.specs.f = { env: { EDITION: '0' } }
  expect(codes(await host.reconcile())).toEqual([])
  expect([pids(host, ['a', 'b', 'c', 'd', 'e']), host.running().f, host.stored()]).toEqual([
    [...before, undefined],
    0,
    null,
  ])
  expect(host.model.now - start).toBeLessThan(20_000)
})

test('a first sandbox whose change is blocked, or that is paused, halts the rest until that is over', async () => {
  const host = await fleet()
  host.commit()
  host.specs.c = { ...host.specs.c, image: 'plain:2' }
  expect(codes(await host.reconcile())).toContain('rollout.halted')
  host.specs.c.paused = true
  expect((await host.reconcile({ allowReplace: true })).rollout.halt).toEqual({
    sandbox: 'c',
    message: 'the sandbox is paused',
  })
  expect(editions(host)).toBe('00000')
  host.specs.c.paused = false
  expect([codes(await host.reconcile({ allowReplace: true })), editions(host)]).toEqual([[], '11111'])
})

test('a rename takes its turn under its new name', async () => {
  const host = await fleet()
  host.commit()
  host.specs.b2 = { ...host.specs.b, renamedFrom: 'b' }
  delete host.specs.b
  host.model.afterEffect = () => {}
  expect(codes(await host.reconcile({ allowReplace: true }))).toEqual([])
  expect([editions(host), namesByStage(host.stored())]).toEqual(['11111', [['c'], ['a', 'b2'], ['d', 'e']]])
})

test('a kill before or after any effect is finished by the next run, in the same order', () =>
  atEveryCrash(
    async () => {
      const host = await new RolloutHost(['a', 'b', 'c'], ['c'], { soak: '5s' }).settle()
      host.commit()
      return host
    },
    (host) => host.reconcile(),
    async (host) => expect([codes(await host.reconcile()), editions(host)]).toEqual([[], '111']),
  ))

test('an abort ends a soak, and the next run goes on', async () => {
  const host = await fleet({ soak: '2m' })
  host.commit()
  const start = host.model.now
  const signal = {
    get aborted() {
      return host.model.now > start + 60_000
    },
  }
  expect([codes(await host.reconcile({ signal })), editions(host)]).toEqual([['run.interrupted'], '00100'])
  expect([codes(await host.reconcile()), editions(host), host.model.violations]).toEqual([[], '11111', []])
})

test('a damaged record of the rollout holds every change, and no healing', async () => {
  const host = await fleet()
  host.commit()
  host.model.disk.set('rollout.json', '{')
  kill(host, 'a')
  expect([codes(await host.reconcile()), editions(host)]).toEqual([['state.damaged'], '00000'])
  expect(host.model.disk.get('rollout.json')).toBe('{')
})

test('the watcher heals in a soak, and tells of the start and the end', async () => {
  const host = await fleet()
  const it = await watching(host)
  await it.commit()
  await it.pass(5000)
  expect([editions(host), host.stored().state]).toEqual(['00100', 'soaking'])
  kill(host, 'e')
  await it.pass(5000)
  expect(editions(host)).toBe('00100')
  await it.pass(20_000)
  expect(editions(host)).toBe('11100')
  await it.pass(20_000)
  expect([editions(host), host.model.violations]).toEqual(['11111', []])
  expect(alerts(host)).toEqual([
    'a rollout is under way at commit c0ffee1, in 3 stages: c, a, b, d, e',
    'the rollout is complete at commit c0ffee1',
  ])
})

test.each(['resume', 'commit'])('an agent that dies in its soak halts the rollout, until a %s', async (way) => {
  const host = await fleet()
  const it = await watching(host)
  await it.commit()
  await it.pass(5000)
  kill(host, 'c')
  await it.pass(120_000, 1000)
  expect([editions(host), alerts(host).at(-1)]).toEqual([
    '00100',
    'the rollout is halted at c: its agent had to be restarted in the soak (commit c0ffee1)',
  ])
  if (way === 'resume') await host.resume('c')
  else {
    const { adjust } = host
    host.adjust = (loaded) => ({ ...adjust(loaded), commit: 'beef' })
    await it.watcher.reload()
  }
  await it.pass(15_000, 1000)
  expect(editions(host)).toBe('00100')
  await it.pass(60_000, 1000)
  expect(editions(host)).toBe('11111')
})

test('specs that do not load keep a halt, and a Host without a rollout ends it', async () => {
  const host = await fleet()
  const it = await watching(host)
  await it.commit({ fatal: ['c'] })
  await it.pass(60_000, 1000)
  it.problems.push(problem('spec.invalid', 'the Host is half saved'))
  await it.watcher.reload()
  await it.pass(60_000, 1000)
  expect([editions(host), host.stored().state]).toEqual(['00000', 'halted'])
  expect(alerts(host).at(-1)).toBe('commit c0ffee1 is not applied: the Host is half saved')

  it.problems.length = 0
  host.settings = {}
  await it.watcher.reload()
  await it.pass(10_000, 1000)
  expect([editions(host), host.stored()]).toEqual(['11011', null])
})

test('without a rollout, each spec that is rolled back has its alert, with its commit', async () => {
  const host = await fleet()
  host.settings = {}
  const it = await watching(host)
  for (const fatal of [['a'], ['a'], []]) {
    await it.commit({ fatal })
    await it.pass(200_000, 5000)
  }
  expect(alerts(host)).toEqual([
    'a: Stalled: the agent exited before it answered (commit c0ffee1)',
    'a: Stalled: the agent exited before it answered (commit c0ffee2)',
    'a: recovered: no longer Stalled',
  ])
})

test('a new agent that never starts has one alert', async () => {
  const host = await fleet()
  host.settings = {}
  const it = await watching(host)
  host.specs.f = { env: { EDITION: '0', FATAL: '1' } }
  await it.watcher.reload()
  await it.pass(600_000, 5000)
  expect(alerts(host)).toEqual([expect.stringMatching(/^f: Stalled: /)])
})

test('sandboxes that one fault holds up share an alert, and a delivery that fails is made up for', async () => {
  const host = await fleet()
  host.settings = {}
  const it = await watching(host)
  host.doom('post', 'fail', 1)
  await it.commit({ image: 'plain:2' })
  await it.pass(30_000, 1000)
  expect(alerts(host)).toEqual([
    expect.stringMatching(/^a, b, c, d, e: its spec of commit c0ffee1 is not applied: .*image/),
  ])
})

test('a rotated key that fails verify reaches only the first, and a good one goes through', async () => {
  const host = await fleet()
  const inference = { baseUrl: 'https://one.test/v1', model: 'm', apiKey: { fromEnv: 'KEY_A' } }
  host.commit({ inference, verify: { chat: true } })
  await host.settle()
  const holders = () => NAMES.filter((name) => Object.values(host.agent(name).secrets).includes(host.env.KEY_A))
  host.model.wrongKeys.add((host.env.KEY_A = 'secret-wrong'))
  for (let run = 0; run < 2; run++) {
    const { rollout } = await host.reconcile()
    expect([holders(), rollout.halt.message]).toEqual([
      ['c'],
      expect.stringMatching(/^its change failed, and there is nothing .*401/),
    ])
  }
  host.env.KEY_A = 'secret-right'
  expect([codes(await host.reconcile()), holders()]).toEqual([[], NAMES])
})

test.each([
  ['waits for its turn', { fatal: ['c'] }],
  ['is refused', { image: 'plain:2' }],
])('while a spec without a schedule %s, the last working one takes its snapshots, one at a time', async (_, next) => {
  const host = await fleet()
  host.commit({ snapshots: { every: '6h' } })
  await host.settle()
  host.commit(next)
  const taken = async () =>
    (await host.reconcile()).steps.filter(({ sandbox, kind }) => sandbox === 'a' && kind === 'snapshot.create')
  expect(await taken()).toEqual([])
  host.model.now += 6 * 3_600_000
  expect(await taken()).toHaveLength(1)
})

test('a sandbox whose old spec cannot be healed still gets its turn', async () => {
  const host = await fleet()
  host.commit({ snapshots: { every: '6h' } })
  await host.settle()
  host.model.now += 6 * 3_600_000
  host.doom('snapshot', 'fail', Infinity)
  host.commit()
  await host.reconcile()
  expect([editions(host), host.model.violations]).toEqual(['22222', []])
})
