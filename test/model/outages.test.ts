// Faults of the gateway and the engine: how soon agents return, whose budget is charged, and which alerts go out.
import { describe, expect, test } from 'vitest'
import { codes } from '../support/project.ts'
import { DRIFT } from './drift.ts'
import { ModelHost } from './host.ts'
import { LINE_0_1 } from './model.ts'
import { watchModel } from './watching.ts'

const MINUTE_MS = 60_000
const COARSE_TICK_MS = 5000
const FLEET = { a: {}, b: {}, c: {} }

async function createHost(specs) {
  const host = new ModelHost(structuredClone(specs))
  host.model.traits = LINE_0_1
  if (specs.theirs) host.addForeign('theirs')
  expect(codes(await host.reconcile())).toEqual([])
  host.model.now += 60 * MINUTE_MS
  return host
}

async function startWatcher(specs, settings = {}) {
  const host = await createHost(specs)
  host.settings = settings
  const watching = await watchModel(host)
  await watching.watcher.reload()
  await watching.pass(1000)
  return { ...watching, host, model: host.model }
}

function stopGateway(model) {
  model.places = { '': { failure: 'gateway.down' } }
  model.reboot()
}

function startGateway(model) {
  model.places = {}
  for (const sandbox of model.sandboxes.values()) sandbox.operationId = `${model.nextId()}`
}

function breakSandbox(model, name, reason) {
  model.shutDown(Object.assign(model.sandboxes.get(name), { reason }), 'Error')
}

const listServing = (model) =>
  Object.entries(model.registry()).flatMap(([name, { ports }]) => (model.serves(ports.api) ? name : []))
const listAlerts = (model) => model.alerts.map((text) => text.replace(/^sandkeeper on \S+ \(Host lab\): /, ''))

describe('back-off', () => {
  test("the gateway's return ends every back-off, and the outage has one alert and one for its end", async () => {
    const { model, pass } = await startWatcher(FLEET)
    stopGateway(model)
    await pass(115_000)
    expect(model.alerts).toEqual([])
    await pass(185_000)
    startGateway(model)
    await pass(1400)
    expect(listServing(model)).toEqual(['a', 'b', 'c'])
    await pass(5 * MINUTE_MS)
    expect(listAlerts(model)).toEqual([
      expect.stringMatching(/^a, b, c: not Ready for 2 min: gateway lab is unavailable: /),
      'a, b, c: recovered: the outage has ended after 5 min (gateway lab)',
    ])
  })

  test("the engine's return ends every back-off", async () => {
    const { model, pass } = await startWatcher(FLEET)
    model.fate = (call) => (call === 'containers' ? 'fail' : undefined)
    for (const name of Object.keys(FLEET)) breakSandbox(model, name, 'ContainerRuntimeRestart')
    await pass(160_000)
    expect(listAlerts(model)).toEqual([expect.stringMatching(/^a, b, c: .* the container engine is unavailable/)])
    model.fate = () => undefined
    await pass(1400)
    expect(listServing(model)).toEqual(['a', 'b', 'c'])
  })

  test('a sandbox that the returned gateway provisions for a while is healed as soon as it is Ready', async () => {
    const { model, pass } = await startWatcher({ a: {} })
    stopGateway(model)
    await pass(3 * MINUTE_MS)
    startGateway(model)
    model.sandboxes.get('a').phase = 'Provisioning'
    await pass(40_000)
    model.sandboxes.get('a').phase = 'Ready'
    await pass(1400)
    expect([listServing(model), model.alerts.length]).toEqual([['a'], 2])
  })

  test('a refused change delays neither the healing after a short outage, nor the resync', async () => {
    const { host, model, watcher, pass } = await startWatcher({ a: {} })
    host.specs.a = { image: 'plain:2' }
    await watcher.reload()
    await pass(20 * MINUTE_MS, COARSE_TICK_MS)
    stopGateway(model)
    await pass(5000)
    startGateway(model)
    await pass(1400)
    expect(listServing(model)).toEqual(['a'])

    await pass(20 * MINUTE_MS, COARSE_TICK_MS)
    DRIFT['marker is deleted'](model.sandboxes.get('a'))
    await pass(watcher.resyncMs + 1000)
    expect(model.sandboxes.get('a').inside.marker).toBeDefined()
    expect(listAlerts(model)).toEqual([expect.stringContaining('its spec is not applied')])
  })

  test('an agent is healed before a change that has failed is tried again', async () => {
    const { host, model, watcher, pass, steps } = await startWatcher({ a: { replace: 'auto' } })
    host.specs.a = { replace: 'auto', image: 'missing:1' }
    await watcher.reload()
    await pass(10 * MINUTE_MS, COARSE_TICK_MS)
    steps.length = 0
    model.reboot()
    await pass(1000)
    const order = steps.filter((step) => /agent.start|image.pull/.test(step))
    expect([order.slice(0, 2), listServing(model)]).toEqual([['a agent.start', 'a image.pull'], ['a']])
  })
})

describe('budgets', () => {
  test('an Error that the host caused is recovered however often, and spends no recovery', async () => {
    const host = await createHost({ a: {} })
    for (let round = 0; round < 6; round++) {
      host.model.now += 2 * MINUTE_MS
      breakSandbox(host.model, 'a', 'ControlSupervisorExited')
      expect([codes(await host.reconcile()), listServing(host.model)]).toEqual([[], ['a']])
    }
    expect(host.model.registry().a).toMatchObject({ revivals: [], heals: [], restarts: 0 })
  })

  test("a spent budget of the sandbox's own recoveries names resume, which is enough", async () => {
    const host = await createHost({ a: {} })
    let result
    for (let round = 0; round < 4; round++) {
      host.model.now += 2 * MINUTE_MS
      breakSandbox(host.model, 'a', 'MainProcessFailed')
      result = await host.reconcile()
    }
    expect(result.problems).toMatchObject([{ code: 'sandbox.error', next: expect.stringContaining('resume a') }])
    await host.resume('a')
    expect([codes(await host.reconcile()), listServing(host.model)]).toEqual([[], ['a']])
  })

  test('a launch after a restart of the gateway is no crash, but a later one is', async () => {
    const host = new ModelHost({ a: {} })
    host.model.afterEffect = (call) => call === 'create' && startGateway(host.model)
    await host.reconcile()
    for (let round = 0; round < 7; round++) {
      host.model.now += MINUTE_MS
      stopGateway(host.model)
      startGateway(host.model)
      host.model.now += 1000
      expect(codes(await host.reconcile())).toEqual([])
    }
    expect(host.model.registry().a).toMatchObject({ heals: [], restarts: 0 })
    DRIFT['agent dies'](host.model.sandboxes.get('a'))
    await host.reconcile()
    expect(host.model.registry().a.restarts).toBe(1)
  })

  test('a launch that the gateway interrupts is no failed start', async () => {
    const host = await createHost({ a: {} })
    DRIFT['agent dies'](host.model.sandboxes.get('a'))
    host.model.fate = (call) => void (call === 'launch' && stopGateway(host.model))
    for (let round = 0; round < 4; round++) {
      expect(codes(await host.reconcile())).toEqual(['gateway.down'])
      host.model.places = {}
    }
    expect(host.model.registry().a).toMatchObject({ failedStarts: 0, heals: [] })
  })

  test('a replacement that the gateway interrupts is finished later, and its spec is not Stalled', async () => {
    const host = await createHost({ a: { replace: 'auto' } })
    host.files('a').set('memory', 'kept')
    host.specs.a.image = 'plain:2'
    host.model.fate = (call) => void (call === 'launch' && stopGateway(host.model))
    expect(codes(await host.reconcile())).toEqual(['gateway.down'])
    host.model.fate = () => undefined
    startGateway(host.model)
    expect([codes(await host.reconcile()), host.model.violations]).toEqual([[], []])
    expect([host.model.sandboxes.get('a').image, host.files('a').get('memory')]).toEqual(['plain:2', 'kept'])
  })
})

describe('alerts', () => {
  test('an outage that is shorter than notReadyAfter has none', async () => {
    const alerts = { webhook: { fromEnv: 'HOOK' }, notReadyAfter: '10m' }
    const { model, pass } = await startWatcher(FLEET, { alerts })
    stopGateway(model)
    await pass(9 * MINUTE_MS, COARSE_TICK_MS)
    startGateway(model)
    await pass(5 * MINUTE_MS)
    expect([model.alerts, listServing(model)]).toEqual([[], ['a', 'b', 'c']])
  })

  test('sandboxes that await approval share one alert within seconds, and one at its end', async () => {
    const { host, model, pass } = await startWatcher(FLEET)
    model.renewGateway()
    await pass(30_000)
    expect(listAlerts(model)).toEqual([expect.stringMatching(/^a, b, c: waiting for a person: .*--allow-replace/)])
    await pass(10 * MINUTE_MS, COARSE_TICK_MS)
    await host.reconcile({ allowReplace: true })
    await pass(30_000)
    expect(listAlerts(model).slice(1)).toEqual([expect.stringMatching(/^a, b, c: recovered: /)])
  })

  test('an adopted sandbox in Error and a deleted one that cannot return get an alert each', async () => {
    const { model, pass } = await startWatcher({ a: {}, theirs: { adopt: true, ports: { api: 8652 } } })
    breakSandbox(model, 'theirs', 'ContainerExited')
    DRIFT['sandbox is deleted'](model.sandboxes.get('a'), Object.assign(model, { learnt: {} }))
    model.fate = (call) => (call === 'create' ? 'fail' : undefined)
    await pass(10 * MINUTE_MS, COARSE_TICK_MS)
    expect(listAlerts(model).toSorted()).toEqual([
      'a: not Ready for 2 min: the sandbox does not exist',
      expect.stringMatching(/^theirs: not Ready for 2 min: the sandbox is in phase Error/),
    ])
  })

  test('a gateway that starts its sandboxes one after another, for minutes, causes no further alert', async () => {
    const { model, pass } = await startWatcher(FLEET)
    stopGateway(model)
    await pass(3 * MINUTE_MS, COARSE_TICK_MS)
    startGateway(model)
    for (const sandbox of model.sandboxes.values()) sandbox.phase = 'Provisioning'
    for (const sandbox of model.sandboxes.values()) {
      await pass(90_000, COARSE_TICK_MS)
      sandbox.phase = 'Ready'
    }
    await pass(MINUTE_MS, COARSE_TICK_MS)
    expect(listAlerts(model).slice(1)).toEqual([expect.stringMatching(/^a, b, c: recovered: /)])
  })

  test('a sandbox that stays down after an outage gets its own alert, and the others recover', async () => {
    const { model, pass } = await startWatcher(FLEET)
    stopGateway(model)
    await pass(3 * MINUTE_MS)
    startGateway(model)
    model.sandboxes.get('b').phase = 'Suspended'
    await pass(3 * MINUTE_MS)
    expect(listAlerts(model).slice(1)).toEqual([
      expect.stringMatching(/^b: not Ready for 5 min: the sandbox is in phase Suspended/),
      expect.stringMatching(/^a, c: recovered: /),
    ])
  })

  test('an agent that answers, but reports a channel as down, gets one', async () => {
    const { model, pass } = await startWatcher({ a: { agent: 'openclaw' } })
    DRIFT['channel goes down'](model.sandboxes.get('a'))
    await pass(10 * MINUTE_MS, COARSE_TICK_MS)
    expect(listAlerts(model)).toEqual([expect.stringMatching(/^a: not Ready for 2 min: .* says that it is not ready/)])
  })

  test('a stopped or paused sandbox has none', async () => {
    const { host, model, watcher, pass } = await startWatcher({ a: { running: false }, b: {} })
    host.specs.b = { paused: true }
    await watcher.reload()
    await pass(1000)
    stopGateway(model)
    await pass(5 * MINUTE_MS)
    expect(model.alerts).toEqual([])
  })

  test('an alert that the webhook refuses is delivered later, and a new watcher does not repeat it', async () => {
    const { host, model, watcher, pass } = await startWatcher(FLEET)
    stopGateway(model)
    host.doom('post', 'fail', 3)
    await pass(4 * MINUTE_MS)
    await watcher.stop()
    const next = await watchModel(host)
    await next.watcher.reload()
    await next.pass(4 * MINUTE_MS)
    expect(model.alerts).toHaveLength(1)
    startGateway(model)
    await next.pass(5000)
    expect(listAlerts(model)[1]).toMatch(/^a, b, c: recovered: the outage has ended after 8 min/)
  })
})
