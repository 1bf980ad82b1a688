// When a step counts as done, and when it calls for a new plan.
import { expect, test } from 'vitest'
import { revisionOf } from '../../reconcilers/model/desired.ts'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import { launchDigest } from '../../reconcilers/compare/launch.ts'
import { absent, present } from '../../reconcilers/model/observation.ts'
import { ruleOf } from '../../reconcilers/steps/rules.ts'
import { settledHost } from '../model/host.ts'
import { blind, INFERENCE, running } from './situation.ts'

const SPEC = { inference: INFERENCE, files: { x: 'x' } }
let settled
async function sight() {
  settled ??= (await (await settledHost({ a: SPEC })).plan()).planned[0].view
  return { view: settled, target: lastAppliedTarget(settled) }
}

const inside = (fields) => (view) => ({ inside: present({ ...view.inside.value, ...fields }) })
const agent = (fields) => (view) => inside(running(fields)(view.inside.value))(view)
const tunnel = (fields) => ({
  forwards: present({ ours: [{ port: 8642, bind: '127.0.0.1', answers: true, ...fields }] }),
})
const phase = (name, state) => ({ sandbox: present({ phase: name, owner: 'us' }), container: present({ state }) })
const changed = (view, change) => ({ ...view, ...(typeof change === 'function' ? change(view) : change) })
const FORWARD = { process: 'api', port: 8642, bind: '127.0.0.1' }
const REFUSED = inside({ config: { is: 'refused', why: '' } })
const EDITED = inside({ config: { is: 'parsed', data: {} } })
const misowned = (foreign) => inside({ misowned: { foreign } })

/** A step, a change to a healthy view under which it is done, and those under which it is not. */
test.each([
  [
    'agent.start',
    { process: 'api' },
    {},
    [{ inside: blind }, ...[{ health: 'starting' }, { port: 1 }, { digest: 'x' }].map(agent)],
  ],
  ['agent.await', { process: 'api' }, {}, [{ inside: blind }, agent({ health: 'failing' })]],
  ['agent.stop', { process: 'dashboard' }, {}, [{ inside: blind }]],
  ['agent.evict', {}, {}, [{ inside: blind }]],
  ['marker.publish', { port: 8642 }, {}, [{ inside: blind }, inside({ marker: { is: 'invalid', port: 8642 } })]],
  ['config.write', {}, {}, [{ inside: blind }, REFUSED, EDITED]],
  ['config.unlock', {}, {}, [{ inside: blind }, inside({ shield: 'partial' })]],
  ['files.write', {}, {}, [{ inside: blind }]],
  ['env.disarm', {}, {}, [{ inside: blind }]],
  ['credentials.await', {}, {}, [{ inside: blind }]],
  ['credential.remove', { provider: 'gone' }, {}, [{ providers: blind }]],
  ['policy.set', {}, {}, [{ policy: blind }]],
  [
    'layout.repair',
    {},
    (view) => ({ ...misowned(true)(view), root: false }),
    [{ inside: blind }, misowned(true), (view) => ({ ...misowned(false)(view), root: false })],
  ],
  [
    'forward.start',
    FORWARD,
    (view) => ({ ...tunnel({ answers: false }), ...agent({ health: 'starting' })(view) }),
    [{ forwards: blind }, ...[{ port: 1 }, { bind: '0.0.0.0' }, { answers: false }].map(tunnel)],
  ],
  ['forward.stop', { port: 8642 }, tunnel({ port: 1 }), [{ forwards: blind }, {}]],
  [
    'sandbox.stop',
    {},
    phase('Stopped', 'exited'),
    [phase('Stopping', 'exited'), phase('Stopped', 'running'), { ...phase('Stopped'), container: blind }],
  ],
  [
    'sandbox.delete',
    {},
    { sandbox: absent, container: absent },
    [{ sandbox: absent }, { container: absent }, { sandbox: absent, container: blind }],
  ],
])('%s is done only once its result is seen', async (kind, fields, done, undone) => {
  const { view, target } = await sight()
  const step = { kind, ...fields }
  const verdicts = [done, ...undone].map((change) => Boolean(ruleOf(step).done(step, changed(view, change), target)))
  expect(verdicts).toEqual([true, ...undone.map(() => false)])
})

const UNFIT = [
  { inside: blind },
  inside({ privileged: true }),
  inside({ marker: { is: 'refused' } }),
  inside({ historyRefused: 'x' }),
]

test.each([
  ['agent.stop', ['agent.start'], [misowned(false)], [{}]],
  ['agent.stop', ['agent.start', 'layout.repair'], [], [misowned(false)]],
  ['agent.stop', ['sandbox.stop'], [], [misowned(false)]],
  ['layout.repair', ['agent.start'], [REFUSED, EDITED], [{}, { inside: blind }]],
  ['layout.repair', ['agent.start', 'config.write'], [REFUSED], [EDITED]],
  ['sandbox.create', [], UNFIT, [{}, { root: false }]],
  ['workspace.restore', [], [...UNFIT, EDITED, inside({ shield: 'on' })], [{}]],
  ['snapshot.restore', [], [{}], []],
])(
  '%s before %j calls for a new plan only where it shows what the plan could not know',
  async (kind, rest, uncovering, others) => {
    const { view, target } = await sight()
    const needsReplan = (change) =>
      ruleOf({ kind }).needsReplan(
        { kind },
        changed(view, change),
        target,
        rest.map((each) => ({ kind: each })),
      )
    expect([...uncovering, ...others].map(needsReplan)).toEqual([
      ...uncovering.map(() => true),
      ...others.map(() => false),
    ])
  },
)

test('whatever an agent is launched with changes its launch digest, and whatever a spec holds its revision', async () => {
  const { view, target } = await sight()
  // As for an Agent document: a built-in agent's manifest is no part of either digest.
  const desired = { ...target.desired, shape: { ...target.desired.shape, layout: '{}' } }
  const secret = (digest) => ({ secretEnv: { S: { digest } } })
  const file = (sha256, executable) => ({ files: { x: { sha256, executable } } })
  const variants = [
    {},
    secret('1'),
    secret('2'),
    file('1', true),
    { manifest: { ...desired.manifest, env: { A: 'b' } } },
    { serverKey: { digest: 'k' } },
  ]
  const distinctOf = (all, digest) => new Set(all.map((change) => digest({ ...desired, ...change }))).size
  expect(distinctOf(variants, (each) => launchDigest({ desired: each }, view, 'api'))).toBe(variants.length)
  expect(distinctOf([...variants, file('1', false), file('2', true)], revisionOf)).toBe(variants.length + 2)
})

test('a new sandbox without root calls for a new plan if its configuration was to be locked', async () => {
  const { view, target } = await sight()
  const step = { kind: 'sandbox.create' }
  const locked = { desired: { ...target.desired, readOnlyConfig: true } }
  expect([true, false].map((root) => ruleOf(step).needsReplan(step, { ...view, root }, locked))).toEqual([false, true])
})
