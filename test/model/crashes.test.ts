import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { ALLOW, INFERENCE } from '../plans/situation.ts'
import { atEveryCrash } from './every-crash.ts'
import { ModelHost, settledHost } from './host.ts'
import { breakIt, remembering, stateOf } from './memory.ts'
import { settle } from './settle.ts'

test.each([
  ['plain:2', 'plain:2'],
  ['broken:1', 'plain:1'],
  ['empty:1', 'plain:1'],
])(
  'a crash at any point of a replacement by %s, and the same command again, ends on %s with all data',
  (image, ending) =>
    atEveryCrash(
      async () => Object.assign(await remembering({ a: { image: 'plain:1' } }), { specs: { a: { image } } }),
      (host) => host.reconcile(ALLOW),
      async (host) => {
        await host.reconcile(ALLOW)
        expect(stateOf(host)).toEqual([ending, 'of a', true])
        expect(await host.reconcile(ALLOW)).toMatchObject({
          steps: [],
          problems: image === ending ? [] : [{ code: 'spec.stalled' }],
        })
      },
    ),
)

test('a crash at any point of a restore never launches on half a home, and the same command again finishes it', () =>
  atEveryCrash(
    async () => {
      const host = await remembering({ a: { agentConfig: { ours: 1 } } })
      host.model.snapshots.push({ sandbox: 'a', file: 'old', files: new Map([['memory', 'older']]) })
      return host
    },
    (host) => host.restore('a', 'old'),
    async (host) => {
      await host.reconcile()
      expect(['older', 'of a']).toContain(host.files('a').get('memory'))
      expect((await host.restore('a', 'old')).problems).toEqual([])
      expect([host.files('a').get('memory'), host.model.serves(8642)]).toEqual(['older', true])
      expect(parse(host.files('a').get('config.yaml'))).toEqual({
        ours: 1,
        // The defaults that a launch adds.
        updates: { check: false },
        plugins: { auto_update_check_hours: 0, auto_apply: false, load_timeout_seconds: 120 },
        web: { keyless_fallback: false, keyless_rescue: false },
      })
      expect(host.model.snapshots.some(({ files }) => files.get('memory') === 'of a')).toBe(true)
    },
  ))

const RICH = { inference: INFERENCE, files: { 'SOUL.md': 'calm' }, readOnlyConfig: true }

test.each([
  ['a creation', undefined, RICH],
  [
    'a change of settings and port',
    { agentConfig: { x: 1 }, providers: ['shared'] },
    { ...RICH, ports: { api: 8650 } },
  ],
  ['a revival', {}, {}, breakIt],
])('a crash at any point of %s, and one more run, ends like a fresh host', (_, was, spec, happen?) =>
  atEveryCrash(
    async () => {
      const host = was ? await remembering({ a: was }) : new ModelHost()
      happen?.(host)
      Object.assign(host.model, { learnt: was ? { a: 'of a' } : {} })
      return Object.assign(host, {
        specs: { a: spec },
        sound: { a: spec },
        given: new Set(),
        pinned: new Set(),
        doomed: new Set(),
      })
    },
    (host) => host.reconcile(ALLOW),
    (host) => settle(host),
  ),
)

test('a sandbox that hangs holds up no other', async () => {
  const host = await settledHost({ a: {} })
  Object.assign(host.specs, { a: { env: { A: 'b' } }, b: {} })
  let served
  host.model.fate = (call) => {
    if (call !== 'stop') return undefined
    setImmediate(() => (served = host.model.serves(8643)))
    return 'hang'
  }
  expect([(await host.reconcile()).problems[0].sandbox, served]).toEqual(['a', true])
})
