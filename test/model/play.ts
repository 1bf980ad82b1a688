// Plays a history on the model. The model's witness checks each effect, and this checks each command.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { basename } from 'node:path'
import { same } from '../../reconcilers/model/values.ts'
import { buildDesired } from '../../reconcilers/spec/build-desired.ts'
import { DRIFT } from './drift.ts'
import { inflict } from './faults.ts'
import { FOREIGN, NAMES, TROUBLES } from './histories.ts'
import { load, ModelHost } from './host.ts'
import { LINE_0_1 } from './model.ts'
import { RealStore } from './real-archives.ts'
import { watchModel } from './watching.ts'

export const REPLACING = { allowReplace: true }
const FOR_GOOD = ['agent']
const BASE_FILES = new Map([['from-base', '']])

/** Without an engine, or without root, nothing can mend these, and the sandbox is only reported. */
const NEED_AN_ENGINE = ['sandbox breaks']
const NEED_ROOT = ['root starts a copy', 'root writes in the home']
const hasRoot = ({ hasEngine, traits }) => hasEngine && traits.root !== false

export function newHost(specs, hasEngine = true, traits = {}) {
  const host = new ModelHost(
    Object.fromEntries(Object.entries(specs).flatMap(([name, spec]) => (spec ? [[name, defined(spec)]] : []))),
  )
  Object.assign(host.model, { hasEngine, traits })
  host.model.snapshots.push({ sandbox: 'base', id: 'base', file: 'base', occasion: 'manual', files: BASE_FILES })
  for (const each of NAMES) host.env[`BOT_${each}`] = `secret-bot-${each}`
  return host
}

let base

/** Gives the host a real archive folder, with a snapshot to clone and to restore. The caller closes `model.store`. */
export async function withRealArchives(host) {
  host.model.snapshots = []
  const store = (host.model.store = new RealStore(host.model))
  if (base) await store.plant('base', ...base)
  else {
    const desired = buildDesired(load('base', {}), { place: {}, secret: () => ({}) })
    const { file } = await store.snapshot(
      { desired, occasion: 'manual', now: 0, secrets: [], ownedKeys: [] },
      BASE_FILES,
    )
    base = [basename(file), readFileSync(file)]
  }
  return host
}

export function placeOf({ openshell: { gateway = 'lab', workspace = 'default' } = {} }) {
  return { runtime: 'openshell', gateway, workspace }
}

const defined = (spec) => Object.fromEntries(Object.entries(spec).filter(([, value]) => value !== undefined))

/** Gives `use` the host, with `sound`: its specs without their troubles. */
export async function play(
  { start, hasEngine, line, firstFaults, rounds, hasBackups, imageRegistry, isStaged },
  use,
  trace?,
) {
  const host = Object.assign(newHost(start, hasEngine, line === '0.1' ? LINE_0_1 : {}), {
    imageRegistry,
    troubles: {},
    given: new Set(),
    doomed: new Set(),
    pinned: new Set(),
    unsaved: new Set(),
  })
  const { model } = host
  host.sound = { ...host.specs }
  if (hasBackups) host.useBackups()
  if (isStaged) host.settings = { ...host.settings, rollout: { soak: '2s' } }
  Object.assign(model, { learnt: {}, trace })
  model.mayLose = ({ id }) => host.unsaved.has(id)
  model.witness.consents = (name) => host.given.has(name)
  model.witness.isPaused = (name) => host.specs[name]?.paused
  model.witness.mayMove = (name) => host.pinned.has(name)

  await withRealArchives(host)
  try {
    await obey(host, { reconcile: {}, faults: firstFaults })
    for (const { changes, command } of rounds) {
      for (const name of Object.keys(host.sound)) happen(host, { drift: 'agent learns', name })
      for (const each of changes) happen(host, each)
      await obey(host, command)
    }
    return await use(host)
  } finally {
    await model.idle()
    model.store.close()
  }
}

/** The agent is to come back knowing what its newest snapshot knows, and that snapshot is to stay. */
function vanish(host, sandbox) {
  const { model } = host
  const { name } = sandbox
  const before = model.learnt[name]
  DRIFT['sandbox is deleted'](sandbox, model)
  if (model.sandboxes.has(name)) return
  const newest = model.snapshots.findLast(
    (each) => each.sandbox === name && ['scheduled', 'final'].includes(each.occasion),
  )
  // The histories of several hosts check what comes back from a backup.
  if (before?.startsWith(LOST) || host.settings.backup) model.learnt[name] = LOST
  else if (newest?.files.has('memory')) model.learnt[name] = newest.files.get('memory')
  if (newest) host.kept.push(newest.file)
}

/** The registry is lost with all sandboxes. What is left is the snapshots, and any carried copy. */
function wipe(host) {
  const { model } = host
  const isUnsettled = ([, files]) => files.has('half')
  if (model.pending.length > 0 || Object.values(host.troubles).some(Boolean) || [...model.carried].some(isUnsettled))
    return
  for (const name of NAMES) {
    const memory = model.carried.get(name)?.get('memory')
    model.learnt[name] = memory && !model.learnt[name]?.startsWith(LOST) ? memory : LOST
    host.forgotten.add(name)
    model.sandboxes.delete(name)
  }
  host.kept.push(...model.snapshots.map(({ file }) => file))
  for (const name of model.providers.keys()) if (name.startsWith('sk-')) model.providers.delete(name)
  for (const each of [model.tunnels, model.rows]) each.clear()
  model.disk.delete('registry.json')
}

function happen(host, change) {
  const { edit, patch, trouble, drift, name, rotate, squat, wait, foreign, gateway, skew, wipe: wiped, images } = change
  const { model } = host
  if (images && host.imageRegistry) IMAGES[images](host)
  if (edit) host.sound[edit] = defined({ ...host.sound[edit], ...patch })
  if (edit) host.troubles[edit] = trouble
  if (foreign) {
    if (!model.sandboxes.has(FOREIGN)) host.addForeign(FOREIGN)
    host.sound[FOREIGN] = foreign
  }
  if (drift === 'sandbox is deleted' && FOR_GOOD.includes(host.troubles[name])) return
  if (!model.hasEngine && NEED_AN_ENGINE.includes(drift)) return
  if (!hasRoot(model) && NEED_ROOT.includes(drift)) return
  if (gateway && model.hasEngine) GATEWAY[gateway](host, model.sandboxes.get(name))
  const sandbox = model.sandboxes.get(name)
  if (drift === 'sandbox is deleted' && sandbox) vanish(host, sandbox)
  else if (drift && sandbox && !sandbox.foreign) DRIFT[drift](sandbox, model)
  if (wiped) wipe(host)
  model.skew = skew ?? model.skew
  if (rotate) host.env[rotate] += '+'
  if (squat && !model.tunnels.has(squat)) model.foreignPorts.add(squat)
  if (wait) model.now += wait
  declare(host)
}

const dropImages =
  (start) =>
  ({ model }) =>
    model.images.forEach((name) => name.startsWith(start) && model.images.delete(name))

const IMAGES = {
  'are pruned here': dropImages('sandkeeper/'),
  'leave the registry': dropImages('registry.test/'),
  'go elsewhere': (host) => (host.imageRegistry += 'x'),
}

const GATEWAY = {
  /** Only where all that the gateway holds is ours, is recorded and is not on its way out. */
  'is set up anew'({ model, doomed, troubles }) {
    const isBound = ({ name, id, foreign }) =>
      !foreign && model.registry()[name]?.sandbox?.id === id && !doomed.has(name) && !troubles[name]
    if (model.pending.length === 0 && [...model.sandboxes.values()].every(isBound)) model.renewGateway()
  },
  'gets a new key': ({ model }) => model.changeCredentialKey(),
  'cannot start a sandbox again'({ model }, sandbox) {
    if (sandbox?.phase !== 'Ready') return
    model.shutDown(sandbox, 'Error')
    sandbox.beyondRecovery = true
  },
}

/** What can never change is only asked of a sandbox that holds data, or it would be created that way for good. */
export function declare(host) {
  const { model } = host
  const canBuild = model.hasEngine || host.imageRegistry
  for (const [name, spec] of Object.entries(host.sound)) {
    const trouble = host.troubles[name]
    const record = model.registry()[name]
    const isSettled =
      record?.sandbox?.id &&
      record.sandbox.id === model.sandboxes.get(name)?.id &&
      !host.doomed.has(name) &&
      !model.pending.length
    const fits = isSettled || !FOR_GOOD.includes(trouble)
    const possible =
      name === FOREIGN
        ? spec
        : {
            ...spec,
            ...(!canBuild && typeof spec.image !== 'string' && { image: 'plain:1' }),
            ...(!canBuild && { packages: undefined }),
            ...(!model.hasEngine && { mounts: undefined }),
            ...(!hasRoot(model) && { readOnlyConfig: false }),
          }
    // A spec that names no place would leave its sandbox where it is, and a fresh host would differ.
    const { runtime, ...place } = placeOf(spec)
    host.specs[name] = { ...possible, openshell: { ...spec.openshell, ...place }, ...(fits && TROUBLES[trouble]) }
    if (typeof spec.ports?.api === 'number') host.pinned.add(name)
    if (['auto', 'onError'].includes(spec.replace)) host.given.add(name)
  }
}

async function obey(host, command) {
  const { model } = host
  if (command.destroy) host.doomed.add(command.destroy)
  declare(host)
  const verb = Object.keys(COMMANDS).find((each) => each in command)
  const result = await COMMANDS[verb](host, command)
  model.fate = () => undefined
  model.trace?.push(`${verb} ends: ${result?.problems?.map(({ code }) => code) ?? result}\n`)
  assert.doesNotMatch(JSON.stringify([result?.steps, result?.problems]), /secret-/)
  assert.deepEqual(model.violations, [])
}

const COMMANDS = {
  reconcile(host, { reconcile: mode, faults }) {
    if (mode.allowReplace) NAMES.forEach((name) => host.given.add(name))
    inflict(host.model, faults)
    return host.reconcile(mode)
  },

  async watch(host, { watch: changes, faults }) {
    const it = await watchModel(host)
    inflict(host.model, faults)
    const reload = () => Promise.race([it.watcher.reload(), it.crash])
    await reload()
    for (const each of changes) {
      await it.pass(3000, 1000)
      happen(host, each)
      if (each.edit) await reload()
    }
    await it.pass(12_000, 2000)
    it.stopping.abort()
    await Promise.race([it.watcher.stop(), it.crash])
    return { problems: it.said.flatMap(({ problems }) => problems) }
  },

  destroy(host, { destroy: name, snapshot, faults }) {
    const { model } = host
    if (!snapshot) host.unsaved.add(model.sandboxes.get(name)?.id)
    host.given.add(name)
    model.learnt[name] = LOST
    inflict(model, faults)
    return host.destroy(name, snapshot)
  },

  restore(host, { restore: name, faults }) {
    host.model.learnt[name] = LOST
    inflict(host.model, faults)
    return host.restore(name, host.model.snapshots.find(({ sandbox }) => sandbox === 'base').file)
  },

  async obstacle(host, { obstacle }) {
    const { model } = host
    const registry = model.disk.get('registry.json')
    const records = model.registry()
    const specs = host.specs
    if (obstacle === 'damaged registry') model.disk.set('registry.json', registry?.slice(0, -9) ?? '')
    else {
      const isGuarded = (name) =>
        records[name]?.sandbox?.id &&
        model.sandboxes.get(name)?.container &&
        !model.sandboxes.get(name).orphaned &&
        !records[name].carry
      // Where nothing contradicts the gateway, a destroy finishes and a move goes ahead, as if the sandbox were gone.
      const isInPlace = (name) => !records[name] || same(records[name].place, placeOf(specs[name]))
      const stays = (name) =>
        name !== FOREIGN && isInPlace(name) && !host.doomed.has(name) && !FOR_GOOD.includes(host.troubles[name])
      const takesPart = model.hasEngine || obstacle === 'another source' ? isGuarded : stays
      host.specs = Object.fromEntries(Object.entries(specs).filter(([name]) => takesPart(name)))
    }
    if (obstacle === 'another source')
      host.adjust = (loaded) => ({ ...loaded, source: { ...loaded.source, id: 'other' } })
    model.unlisted = obstacle === 'gateway lists nothing'
    model.effects.length = 0
    const result = await host.reconcile(REPLACING)
    const mayTidy = obstacle !== 'damaged registry'
    // With no engine to contradict the list, a create is tried. The witness and `settle` see that it does no harm.
    if (model.hasEngine || !model.unlisted) {
      assert.deepEqual(
        model.effects.filter((effect) => !(mayTidy && effect.startsWith('disk.'))),
        [],
        obstacle,
      )
    }
    if (!mayTidy) model.disk[registry ? 'set' : 'delete']('registry.json', registry)
    Object.assign(host, { specs, adjust: (loaded) => loaded })
    model.unlisted = false
    return result
  },
}

/** What the user's own command has made of a memory is theirs to answer for. */
export const LOST = 'lost'
