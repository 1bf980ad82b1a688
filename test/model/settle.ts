// What must be true once edits and faults have stopped.
import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import { parse } from 'yaml'
import { withFreshBudget } from '../../reconcilers/model/record.ts'
import { buildDesired } from '../../reconcilers/spec/build-desired.ts'
import { same } from '../../reconcilers/model/values.ts'
import { estateHistory, estateSurvives } from './estate-histories.ts'
import { FOREIGN, history, NAMES } from './histories.ts'
import { load } from './host.ts'
import { moveHistory, moveSurvives } from './move-histories.ts'
import { declare, LOST, newHost, placeOf, play, REPLACING } from './play.ts'
import { rolloutHistory, rolloutSurvives } from './rollout-histories.ts'
import { watchModel } from './watching.ts'

const PASSES_TO_CONVERGE = 1
const WATCH_MS = 120_000

export const survives = (each, trace?) => {
  if (each.first) return rolloutSurvives(each, trace)
  if (each.starts) return moveSurvives(each, trace)
  return each.hosts ? estateSurvives(each, trace) : play(each, (host) => settle(host, each.settledBy), trace)
}

/** Of one host, of several that share a backup repository, of one agent's names and places, or of a rollout. */
export const anyHistory = fc.oneof(
  { weight: 20, arbitrary: history },
  { weight: 4, arbitrary: history.map((each) => ({ ...each, isStaged: true })) },
  { weight: 8, arbitrary: estateHistory },
  { weight: 4, arbitrary: moveHistory },
  rolloutHistory,
)

export const survival = fc.property(anyHistory, (each) => survives(each))

/** The host must come to match its specs, then write nothing, keep all that its agents learnt, and be like a fresh one. */
export async function settle(host, settledBy = 'run') {
  const { model } = host
  model.foreignPorts.clear()
  model.outage = undefined
  model.now += 10_000
  model.catchUp()
  const specs = withoutTroubles(host)
  for (const name of Object.keys(specs)) {
    host.given.add(name)
    const record = model.registry()[name]
    if (record && !same(record, withFreshBudget(record))) await host.resume(name)
  }

  // A rescue from a new gateway, or from a copy that outlived the registry, waits for --allow-replace, which a watcher lacks.
  const awaitsWord =
    [...model.sandboxes.values()].some(({ orphaned }) => orphaned) ||
    [...model.carried.keys()].some((name) => !model.registry()[name])
  if (settledBy === 'watcher' && !awaitsWord) {
    for (const name of NAMES) if (specs[name]) specs[name] = { ...specs[name], replace: 'auto' }
    const it = await watchModel(host, { resyncMs: 2 * WATCH_MS })
    await it.watcher.reload()
    await it.pass(WATCH_MS, 10_000)
    await it.watcher.stop()
  } else for (let pass = 0; pass < PASSES_TO_CONVERGE; pass++) await host.reconcile(REPLACING)

  model.effects.length = 0
  const { steps, problems: said } = await host.reconcile()
  // This warning lasts until the user chooses between the new sandbox and the snapshots of the old.
  const isUnexplained = (name) => host.forgotten.has(name) || model.unmarked.has(name)
  const problems = said.filter(({ code, sandbox }) => code !== 'snapshot.earlier' || !isUnexplained(sandbox))
  for (const file of host.kept)
    assert.ok(
      model.snapshots.some((each) => each.file === file),
      `${file} was pushed out`,
    )
  assert.deepEqual({ steps, problems, effects: model.effects }, { steps: [], problems: [], effects: [] })
  assert.deepEqual(model.violations, [])
  for (const [name, memory] of Object.entries(model.learnt)) {
    // Where a broken agent had the data for long, unseen, what it spoilt is in a snapshot.
    const held = model.sandboxes.get(name)?.inside.files.get('memory')
    const restored = model.snapshots.map(({ files }) => held?.replace('mangled', files.get('memory') ?? ''))
    assert.ok(memory.startsWith(LOST) || [held, ...restored].includes(memory), `${name} knows ${held}, not ${memory}`)
  }
  if (specs[FOREIGN])
    assert.ok(model.serves(model.sandboxes.get(FOREIGN).supervised), 'the adopted sandbox is forwarded')

  const { [FOREIGN]: foreign, ...ours } = specs
  const fresh = Object.assign(newHost(ours, model.hasEngine, model.traits), {
    env: host.env,
    imageRegistry: host.imageRegistry,
  })
  await fresh.reconcile()
  for (const name of Object.keys(ours)) {
    // Nothing says which keys and files of a copy that outlived the registry were ours, so they stay.
    const home = host.forgotten.has(name) && { config: undefined, skill: undefined }
    assert.deepEqual({ ...essence(host, name), ...home }, { ...essence(fresh, name), ...home })
  }
}

function withoutTroubles(host) {
  const { model } = host
  host.troubles = {}
  declare(host)
  const { specs } = host
  if (!specs[FOREIGN]?.adopt) delete specs[FOREIGN]
  for (const name of NAMES.filter((each) => specs[each]?.running === false)) {
    // Only a sandbox that should run is revived or replaced.
    const { shape } = buildDesired(load(name, specs[name]), { place: placeOf(specs[name]), secret: () => ({}) })
    const { former, ...latest } = model.registry()[name]?.sandbox ?? {}
    const made = (former && former.id === model.sandboxes.get(name)?.id ? former : latest).shape
    const { phase, orphaned } = model.sandboxes.get(name) ?? {}
    if (phase === 'Error' || orphaned || (made && !same(made, shape))) specs[name] = { ...specs[name], running: true }
  }
  return specs
}

/** A sandbox apart from its data, its generated key and its port numbers. */
function essence({ model, specs }, sandbox) {
  const { phase, inside, policy, attached, resources, driverConfig } = model.sandboxes.get(sandbox)
  if (phase !== 'Ready') return { phase }
  const { ports } = model.registry()[sandbox]
  // A launch adds default settings, which the spec does not own. So they depend on when the agent last started.
  const { theirs, updates, plugins, web, ...config } = parse(inside.files.get('config.yaml') ?? '') ?? {}
  const { keyless_fallback, keyless_rescue, ...ownedWeb } = web ?? {}
  config.web = ownedWeb
  if (!specs[sandbox].inference && config.model?.default === 'other') delete config.model
  const processes = Object.entries(inside.processes).map(([process, { port, environment, secrets }]) => {
    const { serverKey, ...rest } = environment
    const bind = model.tunnels.get(port)?.bind
    return [
      process,
      {
        ...rest,
        secrets,
        bind,
        serves: model.serves(port),
        recorded: ports[process] === port,
        key: specs[sandbox].serverKey && serverKey,
      },
    ]
  })
  return {
    config,
    resources: JSON.stringify(resources),
    driverConfig,
    paths: policy.filesystem_policy,
    shield: inside.shield,
    // A sandbox keeps the registry that it was created from.
    image: specs[sandbox].image && model.sandboxes.get(sandbox).image.replace(/.*@/, ''),
    files: Object.keys(specs[sandbox].files ?? {}).map((path) => inside.files.get(path)),
    skill: inside.files.get('skills/x.md'),
    marker: inside.marker.port === ports.api && inside.marker.owner,
    rules: Object.values(policy.network_policies)
      .map((rule) => JSON.stringify(rule))
      .sort(),
    attached: attached.toSorted(),
    providers: [...model.providers.keys()].filter((each) => each.startsWith(`sk-${sandbox}-`)).sort(),
    profiles: attached.toSorted().map((each) => model.providers.get(each).profile),
    processes: Object.fromEntries(processes),
    tunnels: [...model.tunnels.values()].filter((each) => each.name === sandbox).length,
  }
}
