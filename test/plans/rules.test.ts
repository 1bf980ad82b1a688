// The small pure rules that no plan shows whole.
import { describe, expect, test } from 'vitest'
import { conform } from '../../controller/util/format.ts'
import { allocatePorts } from '../../reconcilers/fleet/allocate.ts'
import { alarmsOf, checkAskingForRestart, dueChecks, withResults } from '../../reconcilers/compare/checks.ts'
import { urlsOf } from '../../reconcilers/status/conditions.ts'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import { allocateFleet } from '../../reconcilers/fleet/fleet.ts'
import { processesOf } from '../../reconcilers/compare/launch.ts'
import { hostsOf, sameNetwork } from '../../reconcilers/compare/policy.ts'
import { blankRecord, SandboxRecord } from '../../reconcilers/model/record.ts'
import { present } from '../../reconcilers/model/observation.ts'
import { pathsIn, variablesIn } from '../../reconcilers/spec/references.ts'
import { canonical, same } from '../../reconcilers/model/values.ts'
import { ownerOf } from '../../reconcilers/model/observed.ts'
import { blind } from './situation.ts'

const MINUTE = 60_000
const checks = [
  { name: 'Slack', kind: 'slack', everyMs: 5 * MINUTE, restart: true },
  { name: 'Own', kind: 'command', everyMs: 1000, restart: false },
]
const state = (outcome, more = {}) => ({ outcome, reason: 'R', detail: 'D', at: 0, streak: 1, since: 0, ...more })

test('a check is due when its time is up, sooner after a failure of transport, and when the clock was set back', () => {
  const due = (slack, now) =>
    dueChecks({ checks: checks.slice(0, 1), credentials: [] }, slack ? { Slack: state(slack) } : {}, now).length
  expect([due(undefined, 0), due('ok', 5 * MINUTE - 1), due('ok', 5 * MINUTE), due('ok', -5 * MINUTE)]).toEqual([
    1, 0, 1, 1,
  ])
  expect([due('transport', MINUTE - 1), due('transport', MINUTE), due('functional', MINUTE)]).toEqual([0, 1, 0])
  expect(dueChecks({ checks, credentials: [] }, { Own: state('ok', { at: 900 }) }, 1000)).toEqual([checks[0]])
  expect(
    dueChecks({ checks, credentials: [] }, { Slack: state('ok', { at: 900 }), Own: state('transport') }, 1000),
  ).toEqual([checks[1]])
})

test('results count their streak, and a check that left the spec is forgotten', () => {
  const earlier = { Slack: state('ok'), Own: state('ok'), Gone: state('ok') }
  const result = (outcome) => [{ name: 'Own', outcome, reason: 'R', detail: 'D' }]
  expect(withResults({ checks, credentials: [] }, earlier, result('ok'), 5)).toEqual({
    Slack: state('ok'),
    Own: state('ok', { at: 5, streak: 2 }),
  })
  expect(withResults({ checks, credentials: [] }, { Own: state('ok') }, result('functional'), 5)).toEqual({
    Own: state('functional', { at: 5, since: 5 }),
  })
})

test('one run of failures asks for one restart', () => {
  const asks = (states, starts = []) => checkAskingForRestart({ checks, credentials: [] }, states, { starts })
  const down = { Slack: state('transport', { streak: 3, since: 10 }) }
  expect([asks(down), asks(down, [1, 9]), asks(down, [1, 10]), asks(down, [1, 2, 11])]).toEqual([
    'Slack',
    'Slack',
    undefined,
    undefined,
  ])
  expect(
    asks({ Slack: state('functional', { streak: 9, since: 1 }), Own: state('functional', { streak: 9, since: 1 }) }),
  ).toBeUndefined()
})

test('a refusal is an alarm at once, and a failure of transport on its third time', () => {
  const states = {
    a: state('ok'),
    b: state('functional'),
    c: state('transport', { streak: 2 }),
    d: state('transport', { streak: 3 }),
  }
  expect(alarmsOf({}, states)).toEqual({ Stalled: null, a: null, b: 'b fails: D', d: 'd fails: D' })
  expect([alarmsOf({ stalled: { message: 's' } }, {}), alarmsOf({ failed: { message: 'f' } }, {})]).toEqual([
    { Stalled: 'Stalled: s' },
    { Stalled: 'Stalled: f' },
  ])
})

describe('ports', () => {
  const want = (name, pinned?, range = [10, 12]) => ({ name, ports: { api: { pinned, range } } })
  const holding = (api, served = [api]) => ({ ports: { api }, served })
  const allocate = (wanted, { records = {}, claims = [], others = [] } = {}) =>
    [
      ...allocatePorts(wanted, others, new Map(Object.entries(records)), claims.is ? claims : present(claims)).values(),
    ].map((each) =>
      each.match(
        ({ api }) => api,
        ({ code, message, next }) => `${code}: ${message} => ${next}`,
      ),
    )
  const bound = (port, sandbox?) => ({ port, sandbox, bound: true, by: 'a socket' })

  test.each([
    ['go by name, lowest first, around pins', [want('c'), want('b', 10), want('a')], {}, [12, 10, 11]],
    ['keep clear of the pins of specs that are not being applied', [want('a')], { others: [want('b', 10)] }, [11]],
    ['of two ranges that overlap differ', [want('a'), want('b', undefined, [10, 11])], {}, [10, 11]],
    ['stay once they have served', [want('a')], { records: { a: holding(11) }, claims: [bound(11)] }, [11]],
    ['move if taken before that', [want('a')], { records: { a: holding(10, []) }, claims: [bound(10)] }, [11]],
    [
      'stay under their own forward, or a mere claim',
      [want('a')],
      { records: { a: holding(11, []) }, claims: [bound(11, 'a'), { port: 11 }] },
      [11],
    ],
    [
      "of a backup come back over the lost sandbox's dead forward, but not over another's",
      [want('a'), want('b')],
      {
        claims: [
          ...[
            { port: 12, sandbox: 'a', former: 'api' },
            { port: 12, sandbox: 'a' },
          ],
          ...[
            { port: 11, sandbox: 'b', former: 'api' },
            { port: 11, sandbox: 'x' },
          ],
        ],
      },
      [12, 10],
    ],
    [
      'stay while the holders are unknown',
      [want('a'), want('b', 12)],
      { records: { a: holding(11, []), b: holding(12) }, claims: blind },
      [11, 12],
    ],
    [
      'are not handed out then',
      [want('a'), want('b', 12)],
      { claims: blind },
      Array(2).fill('blind: it cannot be seen => undefined'),
    ],
    [
      'that a stranger holds cannot be pinned',
      [want('a', 10)],
      { claims: [bound(10, 'x')] },
      ['ports.taken: pinned port 10 is held by a socket => Free the port, or pin another.'],
    ],
    [
      'that another of ours holds cannot be pinned',
      [want('a', 10)],
      { records: { b: holding(10) } },
      [
        'ports.taken: pinned port 10 is held by sandbox b => Move the port in two steps: pin b to a free port and apply, then pin this sandbox to 10.',
      ],
    ],
    [
      'run out',
      [want('a', undefined, [10, 10]), want('b', undefined, [10, 10])],
      {},
      Array(2).fill(
        'ports.exhausted: not enough ports in 10-10 (2 needed, 1 free) => Free some ports, or widen portRanges in a Host document.',
      ),
    ],
    [
      'that ran out list their holders',
      [want('a', undefined, [10, 10]), want('b'), want('c', 11)],
      { claims: [bound(13), bound(12), bound(9)] },
      [
        10,
        'ports.exhausted: not enough ports in 10-12 (1 needed, 0 free); held: 10 by sandbox a (planned), 11 by sandbox c (pinned), 12 by a socket => Free some ports, or widen portRanges in a Host document.',
        11,
      ],
    ],
  ])('%s', (_, wanted, world, expected) => expect(allocate(wanted, world)).toEqual(expected))

  test('a long list of holders is cut', () => {
    const full = (count) =>
      allocate([want('a', undefined, [1, count])], {
        claims: Array.from({ length: count }, (_, index) => bound(index + 1)),
      })[0]
    expect([full(40), full(42)]).toEqual([
      expect.stringContaining('40 by a socket =>'),
      expect.stringContaining('40 by a socket, 2 more =>'),
    ])
  })

  test('a sandbox that will not be changed takes none', () => {
    const resolvedSpec = (name, more = {}, adopt?) => ({ desired: { ...want(name), adopt }, ...more })
    const selected = [
      resolvedSpec('a', { paused: true }),
      resolvedSpec('b', { refusal: {} }),
      resolvedSpec('c', { movedTo: 'x' }),
      resolvedSpec('d', {}, true),
      resolvedSpec('e'),
      resolvedSpec('f'),
    ]
    const records = new Map([['e', { ports: {}, paused: { operator: true } }]])
    const allocation = allocateFleet({ selected, others: [] }, records, present([]))
    expect(['a', 'e', 'f'].map((name) => allocation(name).value)).toEqual([{}, {}, { api: 10 }])
  })
})

test('a rollback keeps a rotated secret, unless it is for another reference or for other hosts', () => {
  const secret = (digest, reference = 'K') => ({ reference, digest })
  const credential = (digest, hosts, reference?) => ({
    variable: 'V',
    provider: hosts.join(),
    destinations: hosts,
    secret: secret(digest, reference),
  })
  const revision = (each, credentials = []) => ({
    manifest: {},
    files: {},
    image: {},
    shape: {},
    checks: [],
    serverKey: each,
    secretEnv: each ? { S: each } : {},
    credentials,
  })
  const back = (target) => {
    const applied = revision(secret('old'), [credential('old', ['a', 'b'])])
    const { serverKey, secretEnv, credentials } = lastAppliedTarget({
      record: blankRecord(),
      revisions: { applied, target },
    }).desired
    return [serverKey.digest, secretEnv.S.digest, credentials[0].secret.digest, credentials[0].provider].join(' ')
  }
  expect(back(revision(secret('new'), [{ variable: 'W' }, credential('new', ['a', 'b'], 'L')]))).toBe('new new new a,b')
  expect(back(revision(secret('new', 'L'), [credential('new', ['b', 'c'])]))).toBe('old old new a,b')
  expect(back(revision(secret(''), [credential('', ['a', 'b'])]))).toBe('old old old a,b')
  expect(back(revision(undefined, [credential('new', ['c'])]))).toBe('old old old a,b')
  expect(back(revision(undefined))).toBe('old old old a,b')
})

test('a sandbox is ours by its id, or by the labels of our create while its id is not recorded', () => {
  const owner = (label, record, adopting = false) =>
    ownerOf({ id: '1', labels: label ? { 'sandkeeper-owner': label, 'sandkeeper-attempt': '7' } : {} }, record, {
      installation: 'me',
      adopting,
    })
  const bound = (id?, adopted?) => ({ sandbox: id ? { id } : { attempt: '7' }, adopted })
  expect([owner('old', bound('1')), owner('me', bound()), owner('me', bound(), true)]).toEqual(['us', 'us', 'us'])
  expect([owner('me', bound('2')), owner('me', {}), owner('old', bound())]).toEqual(Array(3).fill('unregistered'))
  const unmarked = { id: '1', labels: { 'sandkeeper-owner': 'me' } }
  expect(ownerOf(unmarked, {}, { installation: 'me', adopting: false })).toBe('unregistered')
  const later = (former?) => ({ sandbox: { attempt: '8', former } })
  expect([owner('me', later()), owner('me', later({ id: '2' })), owner('me', later({ id: '1' }))]).toEqual([
    'unregistered',
    'unregistered',
    'us',
  ])
  expect([owner('', bound('1', {})), owner('', {}, true), owner('', bound('2', {}), true), owner('', bound())]).toEqual(
    ['adopted', 'adopted', 'foreign', 'foreign'],
  )
})

test("policies are the same in OpenShell's spelling and in ours, and differ in any rule", () => {
  const policy = (endpoint, more = {}) => ({
    network_policies: { r: { endpoints: [{ host: 'a', ...endpoint }], binaries: [{ path: '/x' }], ...more } },
  })
  const ours = policy({ port: 1 })
  const alike = [
    policy({ ports: [1], tls: '', rules: [], mcp: { a: false } }, { name: 'n' }),
    { ...policy({ port: 1, ports: [] }), network_middlewares: {} },
  ]
  const unlike = [
    {},
    policy({ port: 2 }),
    policy({ ports: [1, 2] }),
    policy({ port: 1, rules: [{ a: 1 }] }),
    policy({ port: 1 }, { binaries: [] }),
    { ...ours, network_middlewares: { m: {} } },
  ]
  expect([...alike, ...unlike].map((each) => sameNetwork(ours, each))).toEqual([
    true,
    true,
    false,
    false,
    false,
    false,
    false,
    false,
  ])
  const [x, y] = [ours, policy({ port: 2 })].map((each) => each.network_policies.r)
  expect(
    sameNetwork(
      { network_policies: { x, y }, network_middlewares: { m: { a: 1 } } },
      { network_policies: { y, x }, network_middlewares: { m: { name: 'm', a: 1 } } },
    ),
  ).toBe(true)
  expect(hostsOf({ network_policies: { x, y, z: x, none: {}, any: { endpoints: [{ port: 3 }, {}] } } })).toEqual(
    new Map([
      ['a:1', '[null,[{"path":"/x"}]]'],
      ['a:2', '[null,[{"path":"/x"}]]'],
      ['*:3', '[null,null]'],
    ]),
  )
})

test('data is the same exactly when its canonical text is', () => {
  const values = [
    null,
    0,
    '0',
    [],
    {},
    [0],
    [0, 0],
    [null],
    { a: 0 },
    { a: null },
    { a: 0, b: 1 },
    { a: 0, b: 2 },
    { b: 0 },
    { constructor: 1 },
    { 0: 0 },
  ]
  for (const a of values) expect(values.filter((b) => same(a, structuredClone(b)))).toEqual([a])
  expect([same({ a: undefined }, {}), same({}, { a: undefined }), same(undefined, null)]).toEqual([true, true, true])
  expect(canonical({ b: [undefined, 'x'], c: undefined, a: { d: null } })).toBe('{"a":{"d":null},"b":[null,"x"]}')
})

test('the registry refuses a record with a wrong value', () => {
  const sound = { ...blankRecord({ runtime: 'local', gateway: '', workspace: '' }), target: 'a'.repeat(32) }
  const wrong = [
    ...['', 'a'.repeat(33)].map((target) => ({ target })),
    ...[0, 65536].map((api) => ({ ports: { api } })),
    ...['failedStarts', 'restarts'].map((field) => ({ [field]: -1 })),
    { sandbox: { id: '', shape: {}, image: { tag: '' } } },
    { stranger: 1 },
  ]
  expect([{}, ...wrong].map((fields) => conform(SandboxRecord, { ...sound, ...fields }).isOk())).toEqual([
    true,
    ...wrong.map(() => false),
  ])
})

test('references are found wherever they count', () => {
  const spec = {
    policy: 'p',
    image: { build: 'i' },
    files: { x: { from: 'f' }, y: 1 },
    env: { defaults: { fromFile: 's' }, fromEnv: { fromEnv: 'V' } },
  }
  const opaque = Object.fromEntries(['agentConfig', 'openshell', 'defaults'].map((field) => [field, { fromEnv: 'X' }]))
  const said = (references) => references.map(({ path, value }) => `${path.join('.')}=${value}`)
  expect(said(pathsIn(spec))).toEqual(['policy=p', 'image.build=i', 'files.x.from=f', 'env.defaults.fromFile=s'])
  expect([said(variablesIn({ ...spec, ...opaque })), pathsIn({ policy: {} })]).toEqual([['env.fromEnv.fromEnv=V'], []])
})

test('a URL names the address at which this host reaches the port', () => {
  const desired = { ports: { api: { bind: '0.0.0.0' }, web: { bind: '10.0.0.1' } } }
  expect(urlsOf({ desired, ports: { api: 1, web: 2, old: 3 } })).toEqual({
    api: 'http://127.0.0.1:1',
    web: 'http://10.0.0.1:2',
    old: 'http://127.0.0.1:3',
  })
})

test('canonical text is JSON, whatever a key or a value holds', () => {
  const data = { 'a"b': ['a","b', 'a\\', '\n', '"', 'a b'] }
  expect(JSON.parse(canonical(data))).toEqual(data)
})

test('the API starts first, whatever the other processes are called', () => {
  expect(processesOf({ ports: { admin: 1, api: 2, web: 3 } })[0]).toEqual(['api', 2])
})
