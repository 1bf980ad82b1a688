import { expect, test } from 'vitest'
import { backoffMs } from '../../controller/watch/machine.ts'
import { TICK_MS } from '../../controller/watch/watcher.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import { settledHost } from './host.ts'
import { watchModel } from './watching.ts'

const slack = {
  channels: { slack: { botToken: { fromEnv: 'KEY_A' }, appToken: { fromEnv: 'KEY_B' }, allowAll: true } },
}
/** The watcher on a settled model host, past its first pass. */
async function watching(specs, options = {}) {
  const host = await settledHost(specs)
  const calls = []
  const it = await watchModel(host, options)
  host.model.fate = (call) => void calls.push(call)
  await it.watcher.reload()
  await it.pass(1000)
  return Object.assign(it, { host, model: host.model, calls })
}

test('an idle sandbox is entered only at a resync, and a dead forward is back within a tick', async () => {
  const { model, pass, calls, steps } = await watching({ a: {} })
  calls.length = 0
  await pass(65_000)
  expect(calls.filter((call) => call === 'inspect')).toHaveLength(2)
  model.tunnels.clear()
  await pass(TICK_MS)
  expect(steps).toEqual(['a forward.start'])
})

test('a probe that fails once, on a healthy agent, causes nothing', async () => {
  const { model, pass, steps, calls } = await watching({ a: {} })
  const { serves } = model
  let failures = 2
  model.serves = (port) => failures-- <= 0 && serves.call(model, port)
  calls.length = 0
  await pass(5000)
  expect([steps, calls.includes('inspect')]).toEqual([[], true])
})

test('after a jump of the clock, nothing is healed until the grace period is over', async () => {
  const { model, pass, steps } = await watching({ a: {} })
  model.now += 8 * 3_600_000
  model.tunnels.clear()
  await pass(29_000)
  expect(steps).toEqual([])
  await pass(2000)
  expect(steps).toEqual(['a forward.start'])
})

test('failures back off from 1 s to 5 min, with jitter', async () => {
  expect([1, 2, 3, 9, 10, 99].map((failures) => backoffMs(failures, 0))).toEqual([
    1000, 2000, 4000, 256_000, 300_000, 300_000,
  ])
  expect([backoffMs(1, 1), backoffMs(99, 1)]).toEqual([1250, 270_000])
  const { model, host, pass, steps, watcher } = await watching({ a: {} })
  model.tunnels.clear()
  // The first pass tries twice: at once, and after it has observed the inside.
  host.doom('startForward', 'fail', 6)
  await pass(16_000)
  expect([steps.length, watcher.workers.get('a').state]).toEqual([6, 'backingOff'])
  await pass(16_000)
  expect(watcher.workers.get('a').state).toBe('healthy')
})

test('an invalid file is reported once, and the last good spec is still kept up', async () => {
  const it = await watching({ a: { env: { TZ: 'UTC' } } })
  it.host.specs = {}
  it.problems = [{ ...problem('spec.syntax', 'half saved'), at: { file: '/specs/a.yaml' } }]
  await it.watcher.reload()
  delete it.model.sandboxes.get('a').inside.processes.api
  await it.pass(70_000)
  expect(it.host.agent('a').environment.literal).toEqual({ TZ: 'UTC' })
  expect(it.said.filter(({ problems }) => problems.length > 0)).toMatchObject([{ problems: [{ code: 'spec.syntax' }] }])
})

test('an agent that cannot start is Stalled with one alert, and after resume recovers with one more', async () => {
  const { model, host, pass, watcher } = await watching({ a: {}, b: {} })
  const sandbox = Object.assign(model.sandboxes.get('a'), { image: 'broken:1' })
  sandbox.inside.processes = {}
  await pass(120_000)
  expect([watcher.workers.get('a').state, watcher.workers.get('b').state]).toEqual(['stalled', 'healthy'])
  sandbox.image = 'plain:1'
  await host.resume('a')
  await pass(3000)
  expect(model.alerts).toEqual([expect.stringContaining('a: Stalled: '), expect.stringContaining('a: recovered')])
  expect(model.serves(8642)).toBe(true)
})

test("three failures of Slack's transport cause one restart and then a report; a refusal causes none", async () => {
  const { model, pass, steps } = await watching(
    { a: slack, b: { inference: { baseUrl: 'https://m.test', model: 'm' } } },
    { resyncMs: 600_000 },
  )
  model.sandboxes.get('b').checks = { InferenceReachable: 'transport' }
  model.sandboxes.get('a').checks = { SlackReachable: 'functional' }
  await pass(1_000_000)
  expect([steps, model.alerts.length]).toEqual([[], 2])
  model.sandboxes.get('a').checks = { SlackReachable: 'transport' }
  await pass(1_000_000)
  expect([steps, model.alerts.length]).toEqual([['a agent.stop', 'a agent.start'], 2])
})

test('a watcher does not undo a rotation that a one-shot run made', async () => {
  const { host, model, pass } = await watching({
    a: { inference: { baseUrl: 'https://m.test', model: 'm', apiKey: { fromEnv: 'KEY_A' } } },
  })
  model.revoked.add(host.env.KEY_A)
  host.env.KEY_A = 'secret-new'
  await host.reconcile()
  await pass(120_000)
  expect([host.agent('a').secrets, model.violations]).toEqual([{ SANDKEEPER_MODEL_KEY: 'secret-new' }, []])
})

test('a dry run only reports drift', async () => {
  const { model, pass, said } = await watching({ a: {} }, { mode: { dryRun: true } })
  model.effects.length = 0
  model.tunnels.clear()
  await pass(70_000)
  expect([model.effects, said.filter(({ drift }) => drift?.steps.length)]).toMatchObject([
    [],
    [{ drift: { steps: [{ kind: 'forward.start' }] } }],
  ])
})

test('a shutdown in the middle of a restart leaves the agent running', async () => {
  const { host, model, watcher, stopping } = await watching({ a: {} })
  model.fate = (call) => void (call === 'stop' && stopping.abort())
  host.specs.a = { env: { TZ: 'UTC' } }
  await watcher.reload()
  await watcher.stop()
  expect([stopping.signal.aborted, model.serves(8642)]).toEqual([true, true])
})

test('a watcher that finishes an interrupted destroy brings back at once what its spec still declares', async () => {
  const host = await settledHost({ a: {} })
  host.model.mayLose = () => true
  host.doom('delete', 'crash-before')
  await host.destroy('a')
  const { watcher, pass } = await watchModel(host)
  await watcher.reload()
  await pass(1000)
  expect(host.model.serves(8642)).toBe(true)
})

test.each([
  ['a damaged revision', (path) => path.includes('/revisions/')],
  ['a damaged registry', (path) => path === 'registry.json'],
])('%s makes the watcher back off, not spin', async (_, isDamaged) => {
  const { model, watcher, pass } = await watching({ a: {} })
  const worker = watcher.workers.get('a')
  for (const path of [...model.disk.keys()].filter(isDamaged)) model.disk.set(path, '{')
  // A loop of passes would never give the test its turn.
  model.fate = () => (worker.passes > 50 ? 'crash-before' : undefined)
  model.tunnels.clear()
  await pass(5000)
  expect([worker.passes < 10, worker.state]).toEqual([true, 'backingOff'])
})

test('a forward whose tunnel has ended is back before anything runs inside the sandbox', async () => {
  const host = await settledHost({ a: {} })
  const it = await watchModel(host)
  await it.watcher.reload()
  await it.pass(1000)
  const servedAtLooks = []
  host.model.fate = (call) => void (call === 'inspect' && servedAtLooks.push(host.model.serves(8642)))
  host.model.tunnels.clear()
  await it.pass(1000)
  expect([it.steps, servedAtLooks, host.model.violations]).toEqual([['a forward.start'], [true], []])
  expect(host.model.disk.has('sandboxes/a/journal.json')).toBe(false)
})

const errorsIn = (said) => said.flatMap(({ problems }) => problems.map(({ code, message }) => `${code}: ${message}`))

test('the specs do not count as valid before their sandboxes have workers, since /readyz would pass', async () => {
  const { watcher } = await watchModel(await settledHost({ a: {}, b: {} }))
  const states = new Set()
  let isLoaded = false
  void watcher.reload().then(() => (isLoaded = true))
  for (let turn = 1; !isLoaded; turn++) {
    await (turn % 1000 === 0 ? new Promise(setImmediate) : undefined)
    states.add(`${watcher.specsAreValid} ${watcher.workers.size}`)
  }
  expect([...states]).toEqual(['false 0', 'true 2'])
})

test('a load that throws is reported, while healing goes on, and the next one counts', async () => {
  const { host, model, watcher, pass, said } = await watching({ a: {} })
  const { adjust } = host
  host.adjust = () => {
    throw new Error('no way')
  }
  await watcher.reload()
  model.tunnels.clear()
  await pass(1000)
  expect([errorsIn(said), watcher.specsAreValid, model.serves(8642)]).toEqual([
    ['internal: unexpected failure: no way'],
    false,
    true,
  ])
  Object.assign(host, { adjust, specs: { a: {}, b: {} } })
  await watcher.reload()
  await pass(1000)
  expect([watcher.specsAreValid, model.serves(8643)]).toEqual([true, true])
})

test('a probe or a pass that throws is reported, and is tried again', async () => {
  const { model, watcher, pass, said } = await watching({ a: {} })
  const { serves } = model
  model.serves = () => {
    throw new Error('no way')
  }
  await pass(3000)
  expect(errorsIn(said)).toContain('internal: unexpected failure: no way')
  await pass(30_000)
  expect(watcher.workers.get('a').state).toBe('backingOff')
  model.serves = serves
  model.tunnels.clear()
  await pass(3000)
  expect([model.serves(8642), said.at(-1)]).toMatchObject([true, { name: 'a', problems: [] }])
})

test('each pass that fails is reported, though it fails like the one before', async () => {
  const { model, host, watcher, pass, said } = await watching({ a: {} })
  const worker = watcher.workers.get('a')
  const before = worker.passes
  model.tunnels.clear()
  host.doom('startForward', 'fail', 99)
  await pass(16_000)
  expect([worker.passes - before, said.filter(({ problems }) => problems.length > 0).length]).toEqual([5, 5])
})
