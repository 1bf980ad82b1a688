// Random histories of one agent that changes its name and its place, and what must be true during and after them.
import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import { DRIFT } from './drift.ts'
import { inflict } from './faults.ts'
import { ModelHost } from './host.ts'
import { FATES, LINE_0_1 } from './model.ts'
import { RealStore } from './real-archives.ts'
import { watchModel } from './watching.ts'

const ALLOW = { allowReplace: true }
const ORIGINAL = 'theirs'
const PLACES = [
  { gateway: 'lab', workspace: 'default' },
  { gateway: 'other', workspace: 'default' },
  { gateway: 'lab', workspace: 'team' },
]
const SPEC = {
  image: 'plain:1',
  openshell: PLACES[0],
  channels: { telegram: { botToken: { fromEnv: 'KEY_B' }, allowedUsers: ['1'] } },
  snapshots: { every: '6h' },
}

const fault = fc.record({
  at: fc.oneof(fc.nat(12), fc.nat(70)),
  among: fc.constantFrom('effects', 'effects', 'changes', 'looks', 'calls'),
  fate: fc.constantFrom(...Object.keys(FATES), 'crash-before', 'crash-after', 'disk-full', 'reboot'),
})
const change = fc.oneof(
  { weight: 3, arbitrary: fc.record({ rename: fc.constantFrom('a', 'b', 'c') }) },
  { weight: 3, arbitrary: fc.record({ edit: fc.record({ openshell: fc.constantFrom(...PLACES) }) }) },
  fc.record({
    edit: fc.constantFrom({ image: 'plain:2' }, { image: 'empty:1' }, { env: { FATAL: '1' } }, { running: false }),
  }),
  fc.record({ drift: fc.constantFrom('agent dies', 'sandbox is stopped', 'sandbox breaks', 'reboot') }),
  fc.constantFrom({ rotate: true }, { wait: 7 * 3_600_000 }),
)
const round = fc.record({
  changes: fc.array(change, { minLength: 1, maxLength: 3 }),
  command: fc.constantFrom('approved', 'approved', 'approved', 'approved', 'unapproved', 'watch', 'evacuate'),
  faults: fc.array(fault, { maxLength: 2 }),
})

export const moveHistory = fc.record({
  starts: fc.constantFrom('ours', 'ours', 'adopted'),
  otherLine: fc.constantFrom('0.0', '0.1'),
  rounds: fc.array(round, { minLength: 1, maxLength: 4 }),
})

/** Fails if two agents ever run, or if the agent does not end in one place with its memory, port, key and snapshots. */
export async function moveSurvives({ starts, otherLine, rounds }, trace?) {
  const isAdopted = starts === 'adopted'
  const host = new ModelHost(isAdopted ? { [ORIGINAL]: { adopt: true, snapshots: SPEC.snapshots } } : { a: SPEC })
  const { model } = host
  Object.assign(model, { trace, store: new RealStore(model), learnt: {} })
  model.places = { '@other/default': { traits: otherLine === '0.1' ? LINE_0_1 : {} } }
  if (isAdopted) host.addForeign(ORIGINAL, 8642)
  try {
    await host.reconcile()
    const story = { host, name: 'a', spec: SPEC, memory: '', key: model.disk.get('sandboxes/a/server-key') }
    const snapshot = model.snapshots[0].id
    for (const { changes, command, faults } of rounds) {
      learn(story)
      for (const each of changes) happen(story, each)
      await run(story, command, faults)
    }
    await settle(story, snapshot)
  } finally {
    await model.idle()
    model.store.close()
  }
}

const registeredName = ({ model }) => Object.keys(model.registry())[0]
const running = ({ model }) =>
  [...model.sandboxes.values()].filter(({ foreign, container, inside }) =>
    foreign ? container === 'running' : inside.processes.api,
  )

function learn(story) {
  for (const { inside } of running(story.host)) {
    story.memory += '+'
    inside.files.set('memory', `${inside.files.get('memory') ?? ''}+`)
  }
}

function happen(story, { rename, edit, drift, rotate, wait = 0 }) {
  const { host } = story
  const sandbox = [...host.model.sandboxes.values()].find(({ foreign }) => !foreign)
  story.name = rename ?? story.name
  story.spec = { ...story.spec, ...edit }
  if (drift && sandbox) DRIFT[drift](sandbox, host.model)
  if (rotate) host.env.KEY_B += '+'
  host.model.now += wait
}

/** The user names the sandbox as `status` shows it, and leaves the field in the spec afterwards. */
function declare(story, more = {}) {
  const current = registeredName(story.host)
  if (current !== story.name) story.renamedFrom = current
  const renamedFrom = story.renamedFrom === story.name ? undefined : story.renamedFrom
  story.host.specs = { [story.name]: { ...story.spec, renamedFrom, ...more } }
}

const COMMANDS = {
  approved: (host) => host.reconcile(ALLOW),
  unapproved: (host) => host.reconcile(),
  evacuate: (host) => host.evacuate(registeredName(host)),
  async watch(_, it) {
    await Promise.race([it.watcher.reload(), it.crash])
    await it.pass(40_000, 4000)
    it.stopping.abort()
    await Promise.race([it.watcher.stop(), it.crash])
  },
}

async function run(story, command, faults = []) {
  const { host } = story
  const { model } = host
  // No two commands fall in one millisecond, which would give their snapshots one name.
  model.now++
  declare(story, command === 'watch' ? { replace: 'auto' } : {})
  const watching = command === 'watch' && (await watchModel(host, { prune: true }))
  inflict(model, faults)
  const { fate } = model
  model.fate = (...call) => {
    model.check(running(host).length <= 1, 'two agents ran')
    return fate(...call)
  }
  const result = await COMMANDS[command](host, watching)
  model.fate = () => undefined
  model.trace?.push(`${command} ends: ${result?.problems?.map(({ code }) => code) ?? result}\n`)
  assert.deepEqual(model.violations, [])
  return result
}

async function settle(story, snapshot) {
  const { host } = story
  const { model } = host
  const { name } = story
  model.now += 10_000
  model.catchUp()
  story.spec = { ...SPEC, openshell: story.spec.openshell }
  await host.resume(registeredName(host))
  await run(story, 'approved')

  model.effects.length = 0
  const { steps, problems } = await host.reconcile()
  assert.deepEqual({ steps, problems, effects: model.effects }, { steps: [], problems: [], effects: [] })
  const ours = [...model.sandboxes.values()].filter(({ foreign }) => !foreign)
  const record = model.registry()[name]
  assert.deepEqual(
    {
      names: [Object.keys(model.registry()), ours.map((each) => each.name), running(host).map((each) => each.name)],
      place: record.place,
      memory: host.files(name).get('memory') ?? '',
      serves: model.serves(8642),
      key: story.key && model.disk.get(`sandboxes/${name}/server-key`),
      token: host.agent(name).secrets.TELEGRAM_BOT_TOKEN,
      providers: [...model.providers.keys()].filter((key) => key !== 'shared'),
      firstSnapshot: model.snapshots.find(({ sandbox }) => sandbox === name).id,
      strays: [
        ...model.snapshots.filter(({ sandbox }) => sandbox !== name).map(({ file }) => file),
        ...[...model.disk.keys()].filter((path) => new RegExp(`^sandboxes/(?!${name}/)`).test(path)),
        ...[...model.carried.keys()].filter((each) => each !== name || !record.spareCopy),
      ],
    },
    {
      names: [[name], [name], [name]],
      place: { runtime: 'openshell', ...story.spec.openshell },
      memory: story.memory,
      serves: true,
      key: story.key,
      token: host.env.KEY_B,
      providers: ours[0].attached,
      firstSnapshot: snapshot,
      strays: [],
    },
  )
}
