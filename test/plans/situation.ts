// What the operator reads in a given situation. Each table is held to a file in expected/, which is reviewed like code.
// To write them anew: npx vitest run test/plans --update
import { resolve } from 'node:path'
import { expect, test } from 'vitest'
import { snapshotSteps } from '../../reconcilers/concerns/snapshots.ts'
import { conditionsOf } from '../../reconcilers/status/conditions.ts'
import { planDestroy } from '../../reconcilers/planner/destroy.ts'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import { allocateFleet } from '../../reconcilers/fleet/fleet.ts'
import { planLostForwards, planWithoutSpec } from '../../reconcilers/planner/plan-stored.ts'
import { planSandbox } from '../../reconcilers/planner/plan.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import { absent, present, unknown } from '../../reconcilers/model/observation.ts'
import { impactOf, titleOf } from '../../reconcilers/steps/rules.ts'
import { same } from '../../reconcilers/model/values.ts'
import { ModelHost, settledHost } from '../model/host.ts'

const STATE = ['carried', 'now', 'ids', 'sandboxes', 'providers', 'images', 'tunnels', 'rows', 'disk', 'snapshots']
const settled = new Map()

async function hostAfter(spec) {
  const host = new ModelHost()
  if (!spec) return host
  const key = JSON.stringify(spec)
  if (!settled.has(key)) settled.set(key, (await settledHost({ a: spec })).model)
  Object.assign(host.model, structuredClone(Object.fromEntries(STATE.map((field) => [field, settled.get(key)[field]]))))
  return host
}

/**
 * Each row is a sentence and a situation of sandbox `a`:
 * `was` is the spec that has been applied (null for none), `spec` the one that it has now, `world` changes the model,
 * `record` and `inside` add to what is observed, and `view` replaces parts of it. `show` is one of SHOWN.
 */
export function situations(file, rows, common = {}) {
  test(`${file}: every situation reads as expected`, async () => {
    const sections = []
    for (const [sentence, row] of Object.entries(rows)) {
      const lines = await linesFor({ ...common, ...row })
      sections.push(`# ${sentence}\n${lines.length > 0 ? lines.join('\n') : '(nothing)'}\n`)
    }
    await expect(sections.join('\n')).toMatchFileSnapshot(resolve(`test/plans/expected/${file}.txt`))
  })
}

async function linesFor({ was = {}, spec = was, world, record, inside, view: parts, mode = {}, show = 'plan' }) {
  const host = await hostAfter(was)
  host.specs = { a: spec }
  await world?.({ host, model: host.model, sandbox: host.model.sandboxes.get('a') })
  if (show === 'apply' || show === 'steps') return applied(host, mode, show === 'apply')

  const [{ resolvedSpec, view: seen }] = (await host.plan(mode)).planned
  const view = { ...seen, record: { ...seen.record, ...record } }
  if (inside)
    view.inside = present({
      ...seen.inside.value,
      ...(typeof inside === 'function' ? inside(seen.inside.value) : inside),
    })
  Object.assign(view, typeof parts === 'function' ? parts(view) : parts)
  const records = new Map(Object.entries(host.model.registry()))
  return SHOWN[show](
    view,
    mode,
    resolvedSpec,
    allocateFleet({ selected: [resolvedSpec], others: [] }, records, present([]))('a'),
  )
}

const SHOWN = {
  plan: (view, mode, resolvedSpec, ports) => planLines(planSandbox(resolvedSpec, ports, view, mode)),
  command: (view, mode) => planLines(planWithoutSpec('a', view, mode)),
  lost: (view, _, resolvedSpec) => planLines(planLostForwards(resolvedSpec, { ...view, inside: blind })),
  destroy: (view, { snapshot = true }) => planLines(planDestroy('a', view, { reason: 'asked', snapshot })),
  snapshot: (view) =>
    snapshotSteps(view, 'manual', 'asked').match(
      (steps) => steps.flatMap(stepLines),
      (why) => [problemLine(why)],
    ),
  status: (view) =>
    conditionsOf(lastAppliedTarget(view), view).map(
      ({ type, status, reason, message }) => `${type} ${status} ${reason}: ${message}`,
    ),
  /** Only the conditions that a healthy sandbox does not have. */
  faults: (view) =>
    conditionsOf(lastAppliedTarget(view), view)
      .filter(({ type, status }) => status !== (['Stalled', 'Paused'].includes(type) ? 'False' : 'True'))
      .map(
        ({ type, status, reason, message }) => `${type} ${status} ${reason}${type === 'Ready' ? '' : `: ${message}`}`,
      ),
}

/** The steps that ran, and with `showsAll` what they made of the registry. */
async function applied(host, mode, showsAll) {
  const [before = {}, start] = [host.model.registry().a, host.model.now]
  const { steps = [], problems = [] } = await host.reconcile(mode)
  const after = host.model.registry().a ?? {}
  const readable = (value) =>
    JSON.stringify(value, (_, each) => (each >= 1e9 && typeof each === 'number' ? `t${each - start}` : each))?.replace(
      /[0-9a-f]{32}/g,
      '#',
    )
  return [
    steps.map(({ kind, failed, rollback }) => `${rollback ? '<' : ''}${kind}${failed ? '!' : ''}`).join(' '),
    ...problems.map(problemLine),
    ...Object.keys(showsAll ? { ...before, ...after } : {}).flatMap((field) =>
      same(before[field], after[field]) ? [] : `  ${field} = ${readable(after[field])}`,
    ),
    ...host.model.violations,
  ].filter(Boolean)
}

const planLines = ({ purpose, blocked, steps, problems }) => [
  ...(purpose === 'converge' ? [] : [`(${purpose})`]),
  ...(blocked ? stepLines(blocked).map((line) => `blocked ${line}`) : []),
  ...steps.flatMap(stepLines),
  ...problems.map((each) => `${each.sandbox === 'a' ? '' : '(of no sandbox) '}${problemLine(each)}`),
]

function stepLines(step) {
  const { kind, reason, changes = [], digest, ...fields } = step
  const facts = [
    impactOf(step),
    ...Object.entries(fields).map(([name, value]) => value !== undefined && `${name}=${JSON.stringify(value)}`),
  ]
  const tail = facts.filter(Boolean).join(' ')
  return [
    `${kind}: ${titleOf(step)}: ${reason}${tail && ` [${tail}]`}`,
    ...changes.map(({ what, before = '-', after = '-' }) => `    ${what}: ${before} -> ${after}`),
  ]
}

const problemLine = ({ severity, code, message, next }) => `${severity} ${code}: ${message}${next ? ` => ${next}` : ''}`

export const blind = unknown(problem('blind', 'it cannot be seen'))
export const noEngine = { capabilities: { isolates: true, engine: false }, container: absent, root: false }
export const unisolated = { ...noEngine, capabilities: { isolates: false, engine: false } }
export const inPhase =
  (phase) =>
  ({ model, sandbox }) =>
    model.shutDown(sandbox, phase)
export const agentDead = ({ sandbox }) => delete sandbox.inside.processes.api
export const deleted = ({ model, sandbox }) => (model.shutDown(sandbox, 'Deleting'), model.sandboxes.clear())
export const running =
  (fields) =>
  ({ processes }) => ({ processes: { ...processes, api: { ...processes.api, ...fields } } })
export const crashedAt =
  (call, fate = 'crash-after', then?) =>
  async (it) => {
    it.host.doom(call, fate)
    await it.host.reconcile({ allowReplace: true })
    await then?.({ ...it, sandbox: it.model.sandboxes.get('a') })
  }
export const INFERENCE = { baseUrl: 'https://m.test/v1', model: 'm', apiKey: { fromEnv: 'KEY_A' } }
export const KEYED = { inference: INFERENCE }
export const TELEGRAM = { channels: { telegram: { botToken: { fromEnv: 'KEY_B' }, allowedUsers: ['1'] } } }
export const NAME_CONFLICT = { nameConflicts: [{ runtime: 'openshell', gateway: 'other', workspace: 'default' }] }
export const PLAIN = { image: 'plain:1' }
export const ALLOW = { allowReplace: true }
export const respec =
  (spec) =>
  ({ host }) =>
    (host.specs.a = spec)
export const owner =
  (who) =>
  ({ sandbox }) => ({ sandbox: present({ ...sandbox.value, owner: who }) })
export const edit =
  (path, text) =>
  ({ host }) =>
    host.files('a').set(path, text)
