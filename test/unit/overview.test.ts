// What the web page makes of conditions, steps and events.
import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { rowOf } from '../../controller/operations/overview/rows.ts'
import { unseen, withReady } from '../../controller/operations/overview/seen.ts'
import { dayOf, extended, marksOf, spanOf } from '../../controller/operations/overview/timeline.ts'
import { afterStart, afterSuccess, during, NO_STEPS } from '../../controller/watch/outages.ts'
import { checkAccess } from '../../controller/web/access.ts'
import { blankRecord } from '../../reconcilers/model/record.ts'

const HOUR = 3_600_000
const NOW = 1000 * HOUR + 60_000

const condition = (type, status, reason = 'Reason') => ({ type, status, reason, message: `of ${type}` })
const seenWith = (...conditions) => ({ at: NOW, urls: {}, conditions: withReady(conditions) })
const record = blankRecord({ runtime: 'local', gateway: '', workspace: '' })
const row = (seen, facts = {}) =>
  rowOf({ name: 'a', record, seen, seenBy: 'watcher', history: [], failures: [], snapshots: [], ...facts }, NOW)

describe('the history', () => {
  test('stays in order and bounded, and ends with the newest, whatever the clock does', async () => {
    const steps = fc.tuple(fc.integer({ min: -5000, max: 300_000 }), fc.constantFrom('ready', 'down', 'unknown'))
    await fc.assert(
      fc.property(fc.array(steps, { maxLength: 900, size: 'max' }), (all) => {
        let [history, at] = [[], NOW]
        for (const [passed, readiness] of all) history = extended(history, { at: (at += passed), readiness })
        const times = history.map((span) => span.at)
        expect(times).toEqual(times.toSorted((a, b) => a - b))
        expect(history.length).toBeLessThanOrEqual(300)
        expect(history.at(-1)?.readiness).toBe(all.at(-1)?.[1])
      }),
    )
  })

  test('keeps the span that reaches into the last day, and none before it', () => {
    const old = [50, 30, 2].map((hours, at) => ({ at: NOW - hours * HOUR, readiness: at === 1 ? 'ready' : 'down' }))
    const history = extended(old, { at: NOW, readiness: 'ready' })
    expect(history.map(({ at }) => (NOW - at) / HOUR)).toEqual([30, 2, 0])
    expect(dayOf(history, NOW)).toBe('r'.repeat(43) + 'ddddd')
  })

  test('shows an outage of a second, and leaves blank what was not observed', () => {
    const spans = [
      [-3 * HOUR, 'ready'],
      [-2 * HOUR, 'down'],
      [-2 * HOUR + 1000, 'ready'],
      [-HOUR, 'unknown'],
    ].map(([ms, readiness]) => ({ at: NOW + ms, readiness }))
    expect(dayOf(spans, NOW)).toBe('-'.repeat(41) + 'rrdrr--')
  })

  test("marks the last day's restarts and changes, and not a new sandbox's first launch", () => {
    const kinds = ['pause', 'sandbox.create', 'agent.start', 'spec.commit', 'forward.start', 'agent.start']
    const time = (at) => new Date(at === 0 ? NOW - 25 * HOUR : NOW).toISOString()
    const events = kinds.map((kind, at) => ({
      time: time(at),
      kind,
      message: kind,
      error: at === 5 ? 'no' : undefined,
    }))
    expect(marksOf(events, NOW)).toEqual([
      { at: NOW, kind: 'change', text: 'sandbox.create', failed: false },
      { at: NOW, kind: 'restart', text: 'agent.start: no', failed: true },
    ])
  })
})

describe('a pass in hand', () => {
  const well = seenWith(condition('SandboxReady', 'True'), condition('AgentHealthy', 'True'))
  const readinessAfter = (...kinds) => {
    let pass = NO_STEPS
    return kinds.flatMap((kind) => {
      const step = { kind, reason: 'why', process: 'api', port: 1, seconds: 1 }
      const started = afterStart(pass, step)
      pass = afterSuccess(started, step)
      return [started, pass].map((each) => spanOf(NOW, during(well, each), true).readiness)
    })
  }

  test('is an outage from the stop of an agent until its start has worked', () => {
    expect(readinessAfter('agent.stop', 'agent.start').join()).toBe('down,down,down,ready')
    expect(readinessAfter('sandbox.start', 'agent.start', 'forward.start').join()).toBe(
      'down,down,down,ready,down,ready',
    )
  })

  test('is no fault while it applies a new spec', () => {
    const readiness = readinessAfter('spec.accept', 'agent.pace', 'agent.stop', 'agent.start')
    expect(readiness.join()).toBe('ready,ready,ready,ready,updating,updating,updating,ready')
  })
})

test.each([
  ['Degraded', ['logs a'], seenWith(condition('ForwardsReady', 'False'), condition('AgentHealthy', 'False'))],
  ['Stalled', ['resume a', 'logs a'], seenWith(condition('AgentHealthy', 'False'), condition('Stalled', 'True'))],
  ['Unknown', ['doctor'], seenWith(condition('SandboxReady', 'Unknown', 'GatewayUnavailable'))],
  ['Unknown', ['status a'], unseen(NOW, 'it failed')],
  ['Unknown', [], undefined],
  ['Paused', ['resume a'], seenWith(condition('Paused', 'True', 'ByOperator'))],
  ['Ready', ['status a --refresh'], seenWith(condition('FallbackReachable/1', 'False'))],
  ['Ready', ['backup create a'], seenWith(condition('BackupsCurrent', 'False'), condition('Stalled', 'False'))],
  ['Ready', [], seenWith(condition('EngineAvailable', 'False'), condition('Check/x', 'Unknown'))],
])('a sandbox that is %s has the next commands %j', (state, commands, seen) => {
  expect(row(seen)).toMatchObject({ state, faults: commands.map((words) => ({ command: `sandkeeper ${words}` })) })
})

test('a sandbox stays Ready while a commit is not applied to it, and says so', () => {
  const failure = { sandbox: 'a', commit: 'abcdef0123456789', code: 'replace.blocked', message: 'why', next: 'Do so.' }
  expect(row(seenWith(), { failures: [failure] })).toMatchObject({
    state: 'Ready',
    faults: [{ title: 'Commit abcdef01 is not applied', message: 'why', next: 'Do so.' }],
  })
})

test.each([
  ['127.0.0.1', undefined, []],
  ['::1', undefined, []],
  ['::', undefined, ['ui.token']],
  ['192.0.2.1', undefined, ['ui.token']],
  ['192.0.2.1', 'short', ['ui.weak-token']],
  ['192.0.2.1', 'x'.repeat(16), []],
])('on %s with the token %s, the problems are %j', (address, token, codes) => {
  expect(checkAccess({ address, token }).map(({ code }) => code)).toEqual(codes)
})
