import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { advanceRollout, duePasses, isAdmitted } from '../../reconcilers/fleet/rollout.ts'
import { namesByStage } from '../../reconcilers/model/rollout.ts'

const NAMES = ['a', 'b', 'c', 'd', 'e', 'f']
const runs = { numRuns: Number(process.env.SANDKEEPER_RUNS ?? 300), seed: 1 }
const rarely = (arbitrary) => fc.oneof({ weight: 9, arbitrary: fc.constant(undefined) }, arbitrary)
const member = (name, fields = {}) => ({
  ...{ name, revision: '1', isFirst: false, isSelected: true, isStopped: false, change: 'pending', restarts: 0 },
  pass: { at: 0, deferred: true },
  ...fields,
})
const advance = (previous, members, settings, now = 0) =>
  advanceRollout(previous && JSON.parse(JSON.stringify(previous)), { settings, source: 'repo', members, now })

/** Any facts at all, also those that no run would give. */
const facts = fc.record({
  revision: fc.constantFrom('1', '1', '1', '2'),
  change: fc.constantFrom('pending', 'pending', 'pending', 'applied', 'applied', 'applied', 'failed'),
  isStopped: rarely(fc.constant(true)),
  restarts: fc.constantFrom(0, 0, 0, 0, 1),
  seen: fc.oneof(
    { weight: 12, arbitrary: fc.record({ deferred: fc.boolean(), error: rarely(fc.constant('down')) }) },
    fc.constant(undefined),
  ),
})
const settings = fc.record({ batch: fc.integer({ min: 1, max: 3 }), soakMs: fc.constantFrom(0, 1000) })
const first = fc.subarray(NAMES, { maxLength: 2 })

test('whatever the facts, a stage is admitted whole and in order, never past a failure, and a second look changes nothing', async () => {
  const moments = fc.array(fc.tuple(fc.nat(1500), fc.constantFrom(...NAMES), facts), { maxLength: 40, size: 'max' })
  let admissions = 0
  await fc.assert(
    fc.property(settings, first, moments, (given, firsts, story) => {
      const fleet = new Map(NAMES.map((name) => [name, member(name, { isFirst: firsts.includes(name) })]))
      let [rollout, now] = [undefined, 0]
      for (const [waitMs, name, { seen, ...fields }] of story) {
        now += waitMs
        const fault = fields.change === 'failed' ? 'it failed' : undefined
        fleet.set(name, { ...fleet.get(name), ...fields, fault, pass: seen && { ...seen, at: now } })
        const members = [...fleet.values()]
        const before = rollout
        rollout = advance(before, members, given, now)
        expect(advance(rollout, members, given, now)).toEqual(rollout)
        if (!rollout) continue

        const names = namesByStage(rollout).flat()
        expect(names).toEqual([...new Set(names)])
        const had = ({ name, revision, change }) =>
          before?.stages.some(
            ({ passed, sandboxes }) =>
              !(passed && change === 'pending') &&
              sandboxes.some((each) => each.name === name && each.revision === revision),
          )
        const admitted = members.filter((each) => isAdmitted(rollout, each.name, each.revision) && !had(each))
        if (admitted.length === 0) continue
        admissions++
        const earlier = members.filter((each) => had(each) && names.includes(each.name))
        expect(earlier.filter(({ change, pass }) => change === 'failed' && !pass?.deferred)).toEqual([])
        expect(rollout.stages.slice(0, -1).filter(({ passed }) => !passed)).toEqual([])
        if (admitted.every(({ isFirst }) => isFirst)) continue
        expect(admitted.length).toBeLessThanOrEqual(given.batch)
        const unproven = members.filter((each) => each.isFirst && !each.isStopped && each.change !== 'applied')
        expect(unproven).toEqual([])
      }
    }),
    runs,
  )
  expect(admissions).toBeGreaterThan(runs.numRuns / 2)
})

test('where every change works, the rollout takes the stages that it first showed, a soak apart', () =>
  fc.assert(
    fc.property(settings, first, (given, firsts) => {
      const fleet = new Map(NAMES.map((name) => [name, member(name, { isFirst: firsts.includes(name) })]))
      let rollout = advance(undefined, [...fleet.values()], given)
      const [shown, taken] = [namesByStage(rollout), []]
      for (let now = 0; rollout.state !== 'complete' && now < 10_000; now += 250) {
        for (const name of duePasses(rollout, [...fleet.values()], now)) {
          if (fleet.get(name).pass.deferred) (taken[now] ??= []).push(name)
          fleet.set(name, { ...fleet.get(name), change: 'applied', pass: { at: now, deferred: false } })
        }
        rollout = advance(rollout, [...fleet.values()], given, now)
      }
      const times = Object.keys(taken).map(Number)
      expect([rollout.state, Object.values(taken)]).toEqual(['complete', shown])
      expect(times.slice(1).filter((at, index) => at - times[index] < given.soakMs)).toEqual([])
    }),
    runs,
  ))

test('a failure is told once its rollback has ended, and admits no other until then', () => {
  const given = { batch: 1, soakMs: 0 }
  const begun = advance(undefined, [member('a', { isFirst: true }), member('b')], given)
  const failed = { isFirst: true, change: 'failed', fault: 'it failed' }
  const during = advance(begun, [member('a', failed), member('b')], given)
  expect([during.state, isAdmitted(during, 'b', '1')]).toEqual(['progressing', false])
  const after = advance(during, [member('a', { ...failed, pass: { at: 0, deferred: false } }), member('b')], given)
  expect(after.halt).toEqual({ sandbox: 'a', message: 'it failed' })
})
