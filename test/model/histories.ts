// Random histories of spec edits, outside drift, commands and faults.
import * as fc from 'fast-check'
import { DRIFT } from './drift.ts'
import { FATES } from './model.ts'

export const NAMES = ['a', 'b', 'c']
export const FOREIGN = 'theirs'
/** Most of what happens happens to one sandbox, so that events meet. */
const name = fc.oneof({ weight: 7, arbitrary: fc.constant('a') }, fc.constantFrom('b', 'c'))
const key = fc.constantFrom({ fromEnv: 'KEY_A' }, { fromEnv: 'KEY_B' })
const maybe = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true })
const rarely = (arbitrary, oneIn) => fc.oneof({ weight: oneIn - 1, arbitrary: fc.constant(undefined) }, arbitrary)

/** Values that can work, by field. Each sandbox pins only ports of its own, above those that `auto` reaches. */
export function fieldsOf(owner) {
  const pin = 8646 + NAMES.indexOf(owner) * 2
  const baseUrl = fc.constantFrom('https://one.test/v1', 'https://two.test/v1', 'http://10.0.0.2:8000/v1')
  const model = fc.constantFrom('m1', 'm2')
  const contextLength = fc.constantFrom(8192, 200_000)
  const fallback = fc.subarray([{ model: 'm3' }, { provider: 'openai', model: 'm4', apiKey: { fromEnv: 'KEY_B' } }])
  const allowedUsers = fc.constantFrom(['10000000000000001'], ['10000000000000001', '10000000000000002'])
  const placement = fc.constantFrom('body', { header: 'x-key' })
  return {
    inference: fc.oneof(
      fc.record({ baseUrl, model, apiKey: key, fallback }, { requiredKeys: ['baseUrl', 'model'] }),
      fc.record(
        {
          provider: fc.constantFrom('anthropic', 'gemini', 'ollama'),
          model,
          apiKey: key,
          baseUrl,
          fallback,
          contextLength,
        },
        { requiredKeys: ['provider', 'model', 'apiKey'] },
      ),
    ),
    webSearch: fc.record({ provider: fc.constantFrom('brave', 'tavily'), apiKey: key }),
    ports: maybe({ api: fc.constantFrom('auto', pin, pin + 1, { bind: '0.0.0.0' }), dashboard: fc.constant('auto') }),
    serverKey: fc.constant({ fromEnv: 'SERVER_KEY' }),
    env: maybe({ TZ: fc.constantFrom('UTC', 'CET'), HIDDEN: key }),
    credentials: maybe({
      GITHUB: fc
        .tuple(key, maybe({ placement }))
        .map(([secret, where]) => ({ ...secret, ...where, hosts: ['github.test:443'] })),
    }),
    providers: fc.constant(['shared']),
    network: maybe({
      presets: fc.subarray(['github', 'jira-write']),
      allow: fc.subarray([
        'pypi.test:443',
        { host: 'github.test:443', allowEncodedSlash: true },
        { host: 'one.test', websocket: '/v1/realtime' },
      ]),
    }),
    policy: fc.constantFrom(
      { network_policies: { own: { endpoints: [{ host: 'own.test', port: 1 }], binaries: [{ path: '/bin/x' }] } } },
      { filesystem_policy: { read_only: ['/data'] } },
    ),
    files: maybe({ 'SOUL.md': fc.constantFrom('calm', 'bold'), 'skills/x.md': fc.constant('x') }),
    agentConfig: maybe({ top: fc.integer({ min: 1, max: 2 }), deep: maybe({ er: fc.boolean() }) }),
    mcpServers: maybe({
      crm: key.map((Authorization) => ({ url: 'https://crm.test/mcp', headers: { Authorization } })),
    }),
    channels: fc.tuple(allowedUsers, fc.boolean()).map(([users, isDiscord]) => ({
      [isDiscord ? 'discord' : 'telegram']: { botToken: { fromEnv: `BOT_${owner}` }, allowedUsers: users },
    })),
    heal: fc.constant({ failures: 2 }),
    image: fc.constantFrom('plain:1', 'plain:2', { version: '0.19.0' }, { version: 'v1.0.8' }),
    resources: fc.constantFrom({ cpu: 1 }, { memory: '1Gi', gpu: 1 }),
    openshell: fc.constantFrom({ driverConfig: { a: 1 } }, { gateway: 'other' }, { workspace: 'team' }),
    packages: fc.constantFrom({ pip: ['a'] }, { apt: ['b'], pip: ['a'] }),
    mounts: fc.constantFrom([{ from: '/a', to: '/mnt/a' }], [{ from: '/a', to: '/mnt/a', writable: true }]),
    readOnlyConfig: fc.boolean(),
    checks: fc.constant({ own: { command: ['true'] } }),
    verify: fc.constantFrom({ chat: true }, { chat: true, checks: ['own'] }),
    snapshots: fc.constantFrom({ every: '6h' }, { every: '6h', keep: 1 }),
    cloneFrom: fc.constant({ sandbox: 'base' }),
    // Renames have histories of their own. Here the field is one that was left in the spec.
    renamedFrom: fc.constant('former'),
    replace: fc.constantFrom('manual', 'onError', 'auto'),
    protect: fc.boolean(),
    running: fc.boolean(),
  }
}

/** Edits under which a sandbox cannot converge, and which are reverted before it has to. */
export const TROUBLES = {
  fatal: { env: { FATAL: '1' } },
  broken: { image: 'broken:1' },
  mute: { env: { MUTE: '1' }, verify: { chat: true } },
  muteImage: { image: 'mute:1', packages: undefined, verify: { chat: true } },
  empty: { image: 'empty:1' },
  absent: { image: 'absent:1' },
  paused: { paused: true },
  moved: { host: 'other' },
  adopt: { adopt: true },
  agent: { agent: 'echo', ports: {} },
}

/** Some fields, each with a new value or none. */
function patchOf(owner, maxLength) {
  const entries = Object.entries(fieldsOf(owner)).map(([field, value]) =>
    fc.tuple(fc.constant(field), fc.option(value, { nil: undefined })),
  )
  return fc.array(fc.oneof(...entries), { maxLength, size: 'max' }).map(Object.fromEntries)
}

export const fleet = fc.record({ a: patchOf('a', 8), b: rarely(patchOf('b', 4), 6), c: rarely(patchOf('c', 4), 20) })

/** `at` counts the calls of its kind. Most runs make few, and some make many. */
const fault = fc.record({
  at: fc.oneof(fc.nat(8), fc.nat(30), fc.nat(70)),
  among: fc.constantFrom('effects', 'effects', 'changes', 'looks', 'calls'),
  fate: fc.constantFrom(...Object.keys(FATES), 'crash-before', 'crash-after', 'disk-full', 'reboot'),
})
const faults = fc.array(fault, { maxLength: 3 })
const edit = fc.oneof(
  { weight: 9, arbitrary: fc.record({ edit: fc.constant('a'), patch: patchOf('a', 3) }) },
  fc.oneof(...['b', 'c'].map((each) => fc.record({ edit: fc.constant(each), patch: patchOf(each, 3) }))),
  {
    weight: 4,
    arbitrary: fc.record({
      edit: name,
      patch: fc.constant({}),
      trouble: fc.constantFrom(...Object.keys(TROUBLES), 'fatal', 'broken', 'mute', 'muteImage'),
    }),
  },
)
const drift = fc.record({
  drift: fc.constantFrom(...Object.keys(DRIFT), 'sandbox breaks', 'agent dies', 'provider fails'),
  name,
})
const surroundings = fc.oneof(
  fc.record({ rotate: fc.constantFrom('KEY_A', 'KEY_B', 'SERVER_KEY') }),
  fc.record({ squat: fc.constantFrom(8642, 8643, 18789) }),
  fc.record({ gateway: fc.constantFrom('is set up anew', 'gets a new key', 'cannot start a sandbox again'), name }),
  fc.record({ skew: fc.constantFrom(0, 365 * 86_400_000) }),
  fc.constant({ wipe: true }),
  fc.record({ images: fc.constantFrom('are pruned here', 'leave the registry', 'go elsewhere') }),
  fc.record({ wait: fc.constantFrom(1000, 200_000, 7 * 3_600_000) }),
  fc.record({ foreign: fc.constantFrom({}, { adopt: true }, { adopt: true, snapshots: { every: '6h' } }) }),
)
const change = fc.oneof({ weight: 4, arbitrary: edit }, { weight: 3, arbitrary: drift }, surroundings)
const command = fc.oneof(
  {
    weight: 12,
    arbitrary: fc.record({ reconcile: fc.record({ allowReplace: fc.constantFrom(true, true, false) }), faults }),
  },
  { weight: 2, arbitrary: fc.record({ watch: fc.array(fc.oneof(edit, drift), { maxLength: 2 }), faults }) },
  fc.record({ destroy: name, snapshot: fc.boolean(), faults }),
  fc.record({ restore: name, faults }),
  fc.record({ obstacle: fc.constantFrom('damaged registry', 'another source', 'gateway lists nothing') }),
)

/** Each round is what changes between two commands, and then the command. */
export const history = fc.record({
  start: fleet,
  hasEngine: fc.constantFrom(true, true, true, false),
  imageRegistry: fc.constantFrom(undefined, 'registry.test/agents', 'registry.test/agents'),
  line: fc.constantFrom('0.0', '0.1'),
  firstFaults: rarely(faults, 3),
  rounds: fc.array(fc.record({ changes: fc.array(change, { maxLength: 3 }), command }), { minLength: 1, maxLength: 3 }),
  settledBy: fc.constantFrom('run', 'run', 'run', 'run', 'run', 'watcher'),
})
