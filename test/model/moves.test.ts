// A change of gateway or workspace, a rename, and the take-over of an adopted sandbox.
import { describe, expect, test } from 'vitest'
import { ALLOW } from '../plans/situation.ts'
import { codes, kinds } from '../support/project.ts'
import { STRIDE } from './every-crash.ts'
import { ModelHost } from './host.ts'
import { breakIt, remembering } from './memory.ts'
import { LINE_0_1 } from './model.ts'
import { watchModel } from './watching.ts'

const OLD = {
  image: 'plain:1',
  channels: { telegram: { botToken: { fromEnv: 'KEY_B' }, allowedUsers: ['1'] } },
  snapshots: { every: '6h' },
}
const OTHER = '@other/default'
const MOVED = { ...OLD, openshell: { gateway: 'other' } }
const RENAMED = { ...OLD, renamedFrom: 'a' }

/** Keeps all specs in one file, so that a new name does not also move the spec. */
function inOneFile(host, specs) {
  const source = host.model.registry().a.source
  return Object.assign(host, { specs, adjust: (loaded) => ({ ...loaded, source }) })
}

/** A host whose sandbox `a` remembers something, and whose specs have then become `specs`. */
async function changing(specs) {
  const host = await remembering({ a: OLD })
  return Object.assign(inOneFile(host, specs), { key: host.model.disk.get('sandboxes/a/server-key') })
}

async function adopted(specs) {
  const host = new ModelHost({ a: { adopt: true, snapshots: { every: '6h' } } })
  Object.assign(host.addForeign('a', 8642), { hasData: true }).inside.files.set('memory', 'of a')
  expect(codes(await host.reconcile())).toEqual([])
  return inOneFile(host, specs)
}

/** Notes any moment at which the agents of `a` and `b` both run. */
function guarded(host) {
  const { model } = host
  const { fate } = model
  const runs = (name) =>
    model.sandboxes.get(name)?.foreign ? model.sandboxes.get(name).phase === 'Ready' : host.agent(name)
  model.fate = (...call) => (model.check(!runs('a') || !runs('b'), 'two agents ran'), fate(...call))
  return host
}

/** A copy that the record calls spare is deleted with the sandbox's other stale files, which the model keeps apart. */
const copiesOf = (model) => [...model.carried.keys()].filter((name) => !model.registry()[name]?.spareCopy)

/** The agent serves under `name` with all that it had, and nothing is left anywhere else. */
async function expectOnly(host, name, { place = '', stalled = false } = {}) {
  const { model } = host
  const sandbox = model.sandboxes.get(name)
  expect(await host.reconcile(ALLOW)).toMatchObject({ steps: [], problems: stalled ? [{ code: 'spec.stalled' }] : [] })
  expect({
    registry: Object.keys(model.registry()),
    folders: new Set([...model.disk.keys()].flatMap((path) => /^sandboxes\/(\w+)/.exec(path)?.[1] ?? [])),
    sandboxes: [...model.sandboxes.values()].filter(({ foreign }) => !foreign).map((each) => [each.name, each.place]),
    providers: [...model.providers.keys()].filter((key) => key !== 'shared'),
    snapshots: new Set(model.snapshots.map((each) => each.sandbox)),
    memory: host.files(name).get('memory'),
    token: host.agent(name).secrets,
    key: host.key && model.disk.get(`sandboxes/${name}/server-key`),
    rest: [model.serves(8642), copiesOf(model), model.violations],
  }).toEqual({
    registry: [name],
    folders: new Set([name]),
    sandboxes: [[name, place]],
    providers: sandbox.attached,
    snapshots: new Set([name]),
    memory: 'of a',
    token: { TELEGRAM_BOT_TOKEN: host.env.KEY_B },
    key: host.key,
    rest: [true, [], []],
  })
}

/** The parts of a model that outlive the controller. */
const LASTING = ['sandboxes', 'providers', 'images', 'tunnels', 'rows', 'disk', 'snapshots', 'carried', 'now', 'ids']

/**
 * Reconciles once, and copies the host before each effect and at the end, which is all that a kill before or after any
 * effect can leave. `check` then gets each copy.
 */
async function afterEveryKill(host, check) {
  const { model, specs, adjust, key } = host
  const copies = []
  const copy = (when) =>
    copies.push([when, structuredClone(Object.fromEntries(LASTING.map((part) => [part, model[part]])))])
  model.fate = (call, isEffect) => void (isEffect && call !== 'disk.append' && copy(`before ${call}`))
  await guarded(host).reconcile(ALLOW)
  copy('at the end')
  expect([copies.length > 40, model.violations]).toEqual([true, []])

  for (const [at, [when, state]] of copies.entries()) {
    if (at % STRIDE !== 0) continue
    const killed = Object.assign(new ModelHost(specs), { adjust, key })
    Object.assign(killed.model, state)
    await check(guarded(killed)).catch((error) => {
      throw Object.assign(error, { message: `after a kill ${when}, effect ${at}: ${error.message}` })
    })
  }
}

const CHANGES = [
  ['a change of gateway', changing, { a: MOVED }, 'a', { place: OTHER }],
  ['a rename', changing, { b: RENAMED }, 'b', {}],
  [
    'a rename to another gateway that fails',
    changing,
    { b: { ...RENAMED, ...MOVED, image: 'broken:1' } },
    'b',
    { stalled: true },
  ],
  ['a take-over', adopted, { b: RENAMED }, 'b', {}],
]

describe.each(CHANGES)('%s', (_, start, specs, name, ending) => {
  test('waits for approval, and changes nothing meanwhile', async () => {
    const host = await start(specs)
    host.model.effects.length = 0
    expect(await host.reconcile()).toMatchObject({ steps: [], problems: [{ code: 'sandbox.needs-replace' }] })
    expect([host.model.effects.filter((each) => !each.startsWith('disk.')), host.model.serves(8642)]).toEqual([
      [],
      true,
    ])
  })

  test('is finished by the same command after a kill before or after any effect', async () =>
    afterEveryKill(await start(specs), async (host) => {
      await host.reconcile(ALLOW)
      await expectOnly(host, name, ending)
      if (start === adopted) expect(host.model.sandboxes.get('a')).toMatchObject({ phase: 'Stopped', foreign: true })
    }))
})

test.each([
  ['change of gateway', changing, { a: MOVED }],
  ['rename', changing, { b: RENAMED }],
  ['take-over', adopted, { b: RENAMED }],
])('a %s runs the steps of its dry run', async (_, start, specs) => {
  const host = await start(specs)
  const planned = kinds(await host.plan(ALLOW))
  expect(kinds(await host.reconcile(ALLOW))).toEqual(planned)
})

describe('a change of gateway', () => {
  test('can be reverted after a kill before or after any effect', async () =>
    afterEveryKill(await changing({ a: MOVED }), async (host) => {
      const { applied, target } = host.model.registry().a
      // Once the move has worked, a spec that names no gateway leaves the sandbox where it is.
      host.specs = { a: applied.revision === target ? { ...OLD, openshell: { gateway: 'lab' } } : OLD }
      await host.reconcile(ALLOW)
      await expectOnly(host, 'a')
    }))

  test('makes its providers before the agent stops, and removes the old ones once the new agent works', async () => {
    const host = await changing({ a: { ...OLD, openshell: { workspace: 'team' } } })
    const steps = (await host.reconcile(ALLOW)).steps.map(({ kind, place }) =>
      [kind, place?.workspace].join(' ').trim(),
    )
    const wanted = ['credential.put team', 'agent.stop', 'sandbox.delete', 'spec.commit', 'credential.remove default']
    expect(steps.filter((step) => wanted.includes(step))).toEqual(wanted)
    await expectOnly(host, 'a', { place: '@lab/team' })
  })

  test.each([
    ['is down', { failure: 'gateway.down' }, {}, 'gateway.down'],
    ['cannot lock the configuration', { traits: LINE_0_1 }, { readOnlyConfig: true }, 'config.no-root'],
    ['lacks a provider', {}, { providers: ['theirs'] }, 'provider.missing'],
  ])('is refused, and the agent runs on, where the new gateway %s', async (_, place, spec, code) => {
    const host = await changing({ a: { ...MOVED, ...spec } })
    host.model.places = { [OTHER]: place }
    expect(await host.reconcile(ALLOW)).toMatchObject({ steps: [], problems: [{ code }] })
  })

  test('is refused where a secret cannot be read, and is rolled back without one', async () => {
    const host = await changing({ a: MOVED })
    const { KEY_B } = host.env
    delete host.env.KEY_B
    expect(await host.reconcile(ALLOW)).toMatchObject({ steps: [], problems: [{}, { code: 'secret.needed' }] })
    host.specs.a = { ...MOVED, channels: undefined, image: 'broken:1' }
    expect(codes(await host.reconcile(ALLOW))).toContain('spec.stalled')
    host.env.KEY_B = KEY_B
    await expectOnly(host, 'a', { stalled: true })
  })

  test('leaves its providers on an old gateway that is down, and forgets them once it is unregistered', async () => {
    const host = await changing({ a: MOVED })
    host.doom('removeCredential')
    await host.reconcile(ALLOW)
    host.model.places = { '': { failure: 'gateway.down' } }
    delete host.model.sandboxes.get('a').inside.processes.api
    expect(await host.reconcile()).toMatchObject({
      steps: [{ kind: 'agent.start' }],
      problems: [{ code: 'move.left-behind', severity: 'warning' }],
    })
    expect(codes(await host.destroy('a', true))).toEqual(['move.left-behind'])
    host.model.places[''].failure = 'gateway.unknown'
    expect(await host.reconcile()).toMatchObject({ steps: [{ kind: 'move.forget' }], problems: [] })
    expect(host.model.registry().a.elsewhere).toBeUndefined()
  })

  test('that a destroy follows leaves no provider in either place', async () => {
    const host = await changing({ a: MOVED })
    host.doom('create', 'crash-before')
    await host.reconcile(ALLOW)
    expect(codes(await host.destroy('a', true))).toEqual([])
    expect([[...host.model.providers.keys()], host.model.snapshots.at(-1).files.get('memory')]).toEqual([
      ['shared'],
      'of a',
    ])
  })
})

describe('a rename', () => {
  test('can be reverted, or undone by another, after a kill before or after any effect', async () =>
    afterEveryKill(await changing({ b: RENAMED }), async (host) => {
      host.specs = { a: { ...OLD, renamedFrom: 'b' } }
      await host.reconcile(ALLOW)
      await expectOnly(host, 'a')
    }))

  test.each([
    ['a sandbox of another tool', (host) => host.addForeign('b')],
    ['a copy that may be the only one', (host) => host.model.carried.set('b', new Map())],
  ])('is refused where the name is taken by %s', async (_, happen) => {
    const host = await changing({ b: RENAMED })
    happen(host)
    expect(await host.reconcile(ALLOW)).toMatchObject({ steps: [], problems: [{ code: 'rename.taken' }] })
  })

  test('is refused to another source', async () => {
    const host = await changing({ b: RENAMED })
    host.adjust = (loaded) => ({ ...loaded, source: { ...loaded.source, id: 'other' } })
    expect(await host.reconcile(ALLOW)).toMatchObject({ steps: [], problems: [{ code: 'source.other' }] })
  })

  test('waits while the sandbox should not run', async () => {
    const host = await changing({ b: { ...RENAMED, running: false } })
    expect(codes(await host.reconcile(ALLOW))).toEqual(['replace.deferred'])
    expect([...host.model.sandboxes.values()]).toMatchObject([{ name: 'a', phase: 'Stopped' }])
    host.specs.b = RENAMED
    await host.reconcile(ALLOW)
    await expectOnly(host, 'b')
  })

  test('rescues a sandbox in Error, and restores a deleted one from its snapshot', async () => {
    const host = await changing({ b: RENAMED })
    breakIt(host)
    await host.reconcile(ALLOW)
    await expectOnly(host, 'b')

    host.model.now += 7 * 3_600_000
    await host.reconcile()
    breakIt(host, 'b')
    host.model.sandboxes.clear()
    host.specs = { c: { ...OLD, renamedFrom: 'b' } }
    expect(codes(await host.reconcile())).toContain('sandbox.vanished')
    await expectOnly(host, 'c')
  })

  test.each([
    [1, []],
    [2, ['move.waiting']],
  ])('goes on with its backups under a name that %i earlier sandboxes have backed up', async (earlier, problems) => {
    const host = new ModelHost({ a: OLD })
    host.useBackups()
    await host.reconcile()
    host.files('a').set('memory', 'of a')
    for (let count = 0; count < earlier; count++) {
      host.model.now += 1000
      host.specs = { b: { image: 'plain:1' } }
      await host.reconcile({ startFresh: true })
      await host.destroy('b')
    }
    host.specs = { b: RENAMED }
    // A later generation under the new name could be this sandbox, recovered elsewhere, so the user must say.
    expect(codes(await host.reconcile(ALLOW))).toEqual(problems)
    await host.reconcile({ startFresh: earlier > 1 })
    expect(host.model.repository.backups.at(-1)).toMatchObject({ sandbox: 'b', formerly: ['a'] })
    delete host.model.sandboxes.get('b').inside.processes.api
    expect(await host.reconcile()).toMatchObject({ steps: [{ kind: 'agent.start' }], problems: [] })

    breakIt(host, 'b')
    Object.assign(host.model, { snapshots: [] }).sandboxes.clear()
    await host.reconcile({ recover: true })
    expect(host.files('b').get('memory')).toBe('of a')
  })

  test('starts the agent even where its snapshots cannot be moved', async () => {
    const host = await changing({ b: RENAMED })
    host.doom('renameSnapshots', 'fail', Infinity)
    expect([codes(await host.reconcile(ALLOW)), host.model.serves(8642)]).toEqual([['model.fault'], true])
  })

  test('under a pruning watcher keeps the old sandbox healed until it is approved', async () => {
    const host = guarded(await changing({ b: RENAMED }))
    const it = await watchModel(host, { prune: true })
    await it.watcher.reload()
    delete host.model.sandboxes.get('a').inside.processes.api
    await it.pass(120_000, 2000)
    expect(it.steps).toEqual(['a agent.start'])

    host.specs.b = { ...RENAMED, replace: 'auto' }
    await it.watcher.reload()
    await it.pass(120_000, 2000)
    expect([...it.watcher.workers].map(([name, { state }]) => [name, state])).toEqual([['b', 'healthy']])
    await it.watcher.stop()
    await expectOnly(host, 'b')
  })
})

describe('a take-over', () => {
  test('that is given up before the rename, after a kill before or after any effect, starts the original again', async () =>
    afterEveryKill(await adopted({ b: RENAMED }), async (host) => {
      const { model } = host
      if (!model.registry().a) return
      host.specs = { a: { adopt: true } }
      expect(codes(await host.reconcile())).toEqual([])
      expect([
        model.serves(8642),
        host.files('a').get('memory'),
        copiesOf(model),
        [...model.providers.keys()],
        model.violations,
      ]).toEqual([true, 'of a', [], ['shared'], []])
    }))

  test('copies the original again if it has run since the first copy', async () => {
    const host = await adopted({ b: RENAMED })
    host.doom('linkCarried', 'crash-before')
    await host.reconcile(ALLOW)
    Object.assign(host.model.sandboxes.get('a'), { phase: 'Ready', container: 'running' }).inside.files.set(
      'memory',
      'more',
    )
    await host.reconcile(ALLOW)
    expect([host.files('b').get('memory'), host.model.sandboxes.get('a').phase]).toEqual(['more', 'Stopped'])
  })

  test('goes on from the copy where the original has been deleted meanwhile', async () => {
    const host = await adopted({ b: RENAMED })
    host.doom('linkCarried', 'crash-before')
    await host.reconcile(ALLOW)
    host.model.sandboxes.clear()
    await host.reconcile(ALLOW)
    await expectOnly(host, 'b')
  })

  test('holds the new agent back while the original runs again, and reports that later', async () => {
    const host = await adopted({ b: RENAMED })
    const setPhase = (phase) => Object.assign(host.model.sandboxes.get('a'), { phase })
    host.doom('create', 'crash-before')
    await host.reconcile(ALLOW)
    setPhase('Ready')
    expect(await host.reconcile()).toMatchObject({ steps: [], problems: [{ code: 'adopt.original-runs' }] })
    setPhase('Stopped')
    expect(codes(await host.reconcile())).toEqual([])
    setPhase('Ready')
    expect((await host.reconcile()).problems).toMatchObject([{ code: 'adopt.original-runs', severity: 'warning' }])
  })

  test('is refused without an engine to read the stopped original', async () => {
    const host = await adopted({ b: RENAMED })
    host.model.hasEngine = false
    expect(await host.reconcile(ALLOW)).toMatchObject({ steps: [], problems: [{ code: 'rescue.unavailable' }] })
  })
})
