// Random histories of moves and lost hosts, and what must be true during and after them.
import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import { DRIFT } from './drift.ts'
import { Estate } from './estate.ts'
import { inflict } from './faults.ts'
import { FATES, LINE_0_1 } from './model.ts'
import { watchModel } from './watching.ts'

const HOSTS = ['east', 'west', 'north']
const host = fc.oneof({ weight: 4, arbitrary: fc.nat(1) }, fc.constant(2))
const fault = fc.record({
  at: fc.oneof(fc.nat(8), fc.nat(40)),
  among: fc.constantFrom('effects', 'changes', 'changes', 'looks'),
  fate: fc.constantFrom(...Object.keys(FATES), 'crash-before', 'crash-after', 'disk-full', 'reboot'),
})
const edit = fc.constantFrom(
  ...[{ env: { TZ: 'UTC' } }, { env: undefined }, { resources: { cpu: 1 } }, { snapshots: { every: '6h' } }],
  ...[{ running: false }, { running: undefined }, { files: { 'SOUL.md': 'calm' } }],
)
const drift = fc.constantFrom('agent dies', 'sandbox is stopped', 'sandbox breaks', 'sandbox is deleted', 'reboot')
const change = fc.oneof(
  { weight: 5, arbitrary: fc.record({ move: host }) },
  { weight: 2, arbitrary: fc.record({ power: host }) },
  fc.record({ lose: host }),
  fc.record({ edit }),
  fc.record({ drift, on: host }),
  fc.record({ outage: fc.boolean() }),
  fc.record({ wait: fc.constantFrom(200_000, 2 * 3_600_000) }),
)
const run = fc.record({
  on: host,
  /** A host that does not pull applies the specs that it had. */
  pulls: fc.constantFrom(true, true, true, false),
  recover: fc.boolean(),
  faults: fc.oneof(fc.constant([]), fc.array(fault, { maxLength: 2 })),
})

/** The runs of one round go on at the same time. */
export const estateHistory = fc.record({
  hosts: fc.constantFrom(2, 2, 3, 1),
  line: fc.constantFrom('0.0', '0.1'),
  isApplied: fc.constantFrom(true, true, true, false),
  rounds: fc.array(
    fc.record({ changes: fc.array(change, { maxLength: 2 }), runs: fc.array(run, { minLength: 1, maxLength: 3 }) }),
    { minLength: 2, maxLength: 7 },
  ),
  settledBy: fc.constantFrom('run', 'run', 'run', 'watcher'),
})

/** Fails if two agents ever run, if data is lost beyond the last backup, or if the hosts do not settle. */
export async function estateSurvives({ hosts, line, isApplied, rounds, settledBy }, trace?) {
  const estate = new Estate(HOSTS.slice(0, hosts), { replace: 'auto' }, line === '0.1' ? LINE_0_1 : {})
  if (isApplied) await estate.hosts.east.reconcile()
  for (const { changes, runs } of rounds) {
    estate.learn()
    for (const each of changes) happen(estate, each)
    const byHost = new Map(runs.map((each) => [HOSTS[each.on % hosts], each]))
    // --recover is the user's word that no other host is at work on the sandbox.
    const isAlone = byHost.size === 1
    await Promise.all([...byHost].map(([name, each]) => apply(estate, name, { ...each, isAlone }, trace)))
    estate.wait(1000)
    assert.deepEqual(estate.violations, [])
  }
  await settle(estate, settledBy, trace)
}

const othersOf = (estate, name) => estate.names.filter((each) => each !== name && !estate.dead.has(each))
const mayRecover = (estate, name) => !othersOf(estate, name).some((each) => estate.holds(each))
/** Its recovery is not yet in the repository, so a host that came back could not know of it. */
const isUnannounced = ({ model }) => {
  const { handover } = model.registry().a ?? {}
  return handover?.backup !== undefined || handover?.state === 'claiming'
}

function happen(estate, { move, power, lose, edit, drift, on, outage, wait }) {
  const name = estate.names[(move ?? power ?? lose ?? on) % estate.names.length]
  if (move !== undefined && estate.names.length > 1) estate.commit({ host: name }, [])
  if (edit) estate.commit(edit, [])
  if (lose !== undefined) estate.replace(name)
  if (power !== undefined && !estate.dead.has(name)) estate.cut(name)
  else if (power !== undefined && !Object.values(estate.hosts).some(isUnannounced)) estate.dead.delete(name)
  const sandbox = drift && estate.hosts[name].model.sandboxes.get('a')
  if (sandbox) DRIFT[drift](sandbox, estate.hosts[name].model)
  if (sandbox && drift === 'sandbox is deleted') estate.mayLose ||= estate.holds(name)
  if (outage !== undefined) estate.repository.fault = outage ? 'backup.unreachable' : undefined
  if (wait) estate.wait(wait)
}

/** It has been recovered elsewhere, and only the repository can tell it so. */
function isUnaware(estate, name) {
  const record = estate.hosts[name].model.registry().a
  const own = estate.repository.backups?.findLast(({ host }) => host === name)?.generation
  return record && !record.handover && estate.repository.backups?.some(({ generation }) => generation > own)
}

async function apply(estate, name, { pulls, recover, isAlone, faults }, trace) {
  const host = estate.hosts[name]
  // A repository that is down holds up no healing, so such a host would start its agent.
  const isBlind = isUnaware(estate, name) && (estate.repository.fault ?? faults?.some(({ among }) => among === 'looks'))
  if (estate.dead.has(name) || isBlind) return undefined
  if (pulls) estate.pull(name)
  const mode = { allowReplace: true, recover: recover && isAlone && mayRecover(estate, name) }
  host.model.trace = trace && { push: (line) => trace.push(`${name} ${line}`) }
  trace?.push(`${name} applies host ${host.specs.a.host}${mode.recover ? ' with --recover' : ''}`)
  inflict(host.model, faults)
  const result = await host.reconcile(mode)
  host.model.fate = () => undefined
  trace?.push(`${name} ends: ${result.problems?.map(({ code }) => code) ?? result}\n`)
  return result
}

async function settle(estate, settledBy, trace) {
  estate.repository.fault = undefined
  estate.commit({ running: undefined })
  const home = estate.spec.host ?? estate.names[0]
  if (estate.dead.has(home)) estate.replace(home)
  const alive = [...othersOf(estate, home), home]
  const all = async () => {
    for (const name of alive) await apply(estate, name, {}, trace)
  }
  estate.wait(3_600_000)
  for (const name of alive) await estate.hosts[name].resume('a')

  if (settledBy === 'run') await all()
  else await watchAll(estate, alive)
  if (estate.running.length === 0) {
    const [newest, next] = (estate.repository.backups ?? []).toSorted((a, b) => b.generation - a.generation)
    const wasContested = next?.generation === newest?.generation && next?.lineage !== newest?.lineage
    assert.ok(estate.mayLose || wasContested, 'the move does not finish, though no holder was lost')
    await apply(estate, home, { recover: true, isAlone: true }, trace)
  }
  assert.deepEqual({ running: estate.running, violations: estate.violations }, { running: [home], violations: [] })

  for (const name of alive) {
    const { steps, problems } = await apply(estate, name, {}, trace)
    const unexpected = problems.filter(({ code }) => name === home || code !== 'sandbox.moved')
    assert.deepEqual({ name, steps, problems: unexpected }, { name, steps: [], problems: [] })
    assert.equal(estate.hosts[name].model.fetched.size, 0, 'a fetched backup, with its credentials, was left behind')
  }
}

/** Runs a watcher on each of these hosts for three minutes. */
export async function watchAll(estate, names) {
  const watchers = await Promise.all(names.map((name) => watchModel(estate.hosts[name], { resyncMs: 3_600_000 })))
  await Promise.all(watchers.map(({ watcher }) => watcher.reload()))
  for (let passed = 0; passed < 180_000; passed += 15_000) for (const each of watchers) await each.pass(15_000, 15_000)
  await Promise.all(watchers.map(({ watcher }) => watcher.stop()))
  return watchers
}
