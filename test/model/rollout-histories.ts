// Random histories of a fleet under a rollout: commits, some of them fatal, drift, kills and faults.
import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import { DRIFT } from './drift.ts'
import { inflict } from './faults.ts'
import { RolloutHost } from './rollouts.ts'
import { watchModel } from './watching.ts'

const NAMES = ['a', 'b', 'c', 'd', 'e']
const name = fc.constantFrom(...NAMES)
const fault = fc.record({
  at: fc.oneof(fc.nat(12), fc.nat(60), fc.nat(200)),
  among: fc.constantFrom('effects', 'effects', 'changes', 'looks'),
  fate: fc.constantFrom('crash-before', 'crash-after', 'crash-after', 'fail', 'lose', 'reboot', 'disk-full'),
})
const change = fc.oneof(
  { weight: 3, arbitrary: fc.record({ fatal: fc.oneof(fc.constant([]), fc.constant(NAMES), fc.subarray(NAMES)) }) },
  fc.record({ drift: fc.constant('agent dies'), name }),
  fc.record({ resume: name }),
)

export const rolloutHistory = fc.record({
  rollout: fc.record({ batch: fc.integer({ min: 1, max: 3 }), soak: fc.constantFrom('0s', '5s', '40s') }),
  first: fc.subarray(NAMES, { maxLength: 2 }),
  rounds: fc.array(
    fc.record({
      changes: fc.array(change, { minLength: 1, maxLength: 2 }),
      watchMs: fc.option(fc.constantFrom(2000, 8000, 30_000), { nil: undefined, freq: 2 }),
      faults: fc.array(fault, { maxLength: 2 }),
    }),
    { minLength: 1, maxLength: 3 },
  ),
  settledBy: fc.constantFrom('run', 'run', 'run', 'watcher'),
})

async function watch(host, ms, stepMs, isDone = () => false) {
  const it = await watchModel(host)
  await Promise.race([it.watcher.reload(), it.crash])
  for (let left = ms; left > 0 && !isDone(); left -= stepMs) await it.pass(stepMs, stepMs)
  it.stopping.abort()
  await Promise.race([it.watcher.stop(), it.crash])
}

/** The witness holds every effect to the order. In the end a sound commit reaches all, and then nothing is written. */
export async function rolloutSurvives({ rollout, first, rounds, settledBy }, trace?) {
  const host = await new RolloutHost(NAMES, first, rollout).settle()
  const { model } = host
  model.trace = trace
  for (const { changes, watchMs, faults } of rounds) {
    for (const { fatal, drift, name, resume } of changes) {
      if (fatal) host.commit({ fatal })
      if (drift) DRIFT[drift](model.sandboxes.get(name), model)
      if (resume) await host.resume(resume)
    }
    inflict(model, faults)
    await (watchMs ? watch(host, watchMs, 2000) : host.reconcile())
    model.fate = () => undefined
    assert.deepEqual(model.violations, [])
  }

  // Whatever the rollout is at, an undisturbed run leaves every agent that can run running.
  await host.reconcile()
  const stalled = NAMES.filter((each) => model.registry()[each].stalled)
  assert.deepEqual(
    NAMES.filter((each) => !host.agent(each) && !stalled.includes(each)),
    [],
  )

  host.commit()
  const isComplete = () => host.stored()?.state === 'complete' && host.stored().commit === `c0ffee${host.edition}`
  if (settledBy === 'run') assert.deepEqual((await host.reconcile()).problems, [])
  else await watch(host, 600_000, 10_000, isComplete)
  assert.deepEqual(host.running(), Object.fromEntries(NAMES.map((each) => [each, host.edition])))
  model.effects.length = 0
  await host.reconcile()
  assert.deepEqual({ effects: model.effects, violations: model.violations }, { effects: [], violations: [] })
  assert.equal(host.stored()?.state ?? 'complete', 'complete')
}
