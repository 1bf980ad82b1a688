import { problem } from '../../reconcilers/model/problem.ts'
import { unknown } from '../../reconcilers/model/observation.ts'
import {
  agentDead,
  blind,
  deleted,
  edit,
  inPhase,
  KEYED,
  noEngine,
  running,
  situations,
  TELEGRAM,
  unisolated,
} from './situation.ts'

const DASHBOARD = { ports: { dashboard: 'auto' } }
const ago =
  (field, make, ...seconds) =>
  ({ record, now }) => ({ record: { ...record, [field]: seconds.map((each) => make(now - each * 1000)) } })
const starts = (...seconds) => ago('starts', (at) => at, ...seconds)
const heals = (cause, ...seconds) => ago('heals', (at) => ({ at, cause }), ...seconds)
const stalled = (code) => ({ stalled: { code, message: 'as before' } })
const failing =
  (outcome, streak, name = 'Check/own') =>
  ({ now }) => ({ checks: { [name]: { outcome, streak, since: now } } })
const CHECK = { checks: { own: { command: ['x'], onFailure: 'restart' } } }

const LIMITED = { resources: { memory: '256Mi' } }
const ROOTS = { misowned: { count: 2, example: 'x', foreign: true } }
const exited = (status, outOfMemory = false) => ({ exits: { api: { status, outOfMemory } } })
const NO_FOLDERS = {
  marker: { is: 'missing' },
  unusable: [
    { path: '/run/sandkeeper-agent', is: 'closed' },
    { path: '/run/nemoclaw', is: 'missing', marker: true },
  ],
}

situations('healing', {
  'the agent has exited': { world: agentDead },
  'agent and dashboard have exited, which spends the budget once': {
    was: DASHBOARD,
    world: ({ model }) => model.reboot(),
  },
  'it fails its probes': { inside: running({ health: 'failing' }) },
  'it is starting': { inside: running({ health: 'starting' }) },
  'it runs on another port': { inside: running({ port: 8650 }) },
  'it runs with other settings': { inside: running({ digest: 'x' }) },
  'it runs with other settings, and has an allowlist': { was: TELEGRAM, inside: running({ digest: 'x' }) },
  'its placeholders alone have changed': { inside: running({ credentials: 'x' }) },
  'its providers alone have changed': { inside: running({ providers: 'x' }) },
  'both have changed': { inside: running({ credentials: 'x', providers: 'x' }) },
  'both have changed, and the providers are unknown': {
    inside: running({ credentials: 'x', providers: 'x' }),
    view: { providers: blind },
  },
  'its check has failed three times': { was: { ...CHECK, ...DASHBOARD }, view: failing('functional', 3) },
  'its check has failed twice': { was: CHECK, view: failing('functional', 2) },
  'its check could not run': { was: CHECK, view: failing('transport', 3) },
  'a restart is asked for': { was: DASHBOARD, show: 'command', mode: { restart: true } },
  'its key is lost': { world: ({ model }) => model.disk.delete('sandboxes/a/server-key') },
  'a stored secret is lost': {
    was: { env: { X: { fromEnv: 'KEY_A' } } },
    view: ({ secrets }) => ({ secrets: { ...secrets, stored: [] } }),
  },
  'it has started five times just now': { world: agentDead, view: starts(100, 4, 3, 2, 1) },
  'it has started four times just now, and its spec changes': { spec: { env: { A: 'b' } }, view: starts(100, 3, 2, 1) },
  'it has started four times just now, and is frozen': {
    inside: running({ health: 'failing' }),
    view: starts(100, 3, 2, 1),
  },
  'the clock was set back': { world: agentDead, view: starts(-5, -6, -7, -8, -9) },
  'it was restarted five times': { world: agentDead, view: heals('exited', 899, 4, 3, 2, 1) },
  'the first of those is old': { world: agentDead, view: heals('exited', 900, 4, 3, 2, 1) },
  'it failed to start three times': { world: agentDead, record: { failedStarts: 3 } },
  'it is Stalled': {
    inside: { ...running({ health: 'failing' })({ processes: {} }), misowned: { count: 1 } },
    record: stalled('heal.budget'),
  },
  'it is Stalled, and well again': { record: stalled('heal.budget') },
  'it is Stalled for its allowlist, and looks well': { record: stalled('heal.allowlist') },
  'it is Stalled, and a restart is asked for': {
    world: agentDead,
    record: stalled('heal.budget'),
    show: 'command',
    mode: { restart: true },
  },
  'its allowlist is overridden a second time': {
    was: TELEGRAM,
    inside: { overridden: ['TELEGRAM_ALLOWED_USERS'] },
    view: heals('allowlist', 5),
  },
  'its allowlist is overridden after another fault': {
    was: TELEGRAM,
    inside: { overridden: ['TELEGRAM_ALLOWED_USERS', 'HERMES_HOME', 'THEIRS'] },
    view: heals('exited', 5),
  },
  'its user started a copy': { world: agentDead, inside: { stray: { uid: 1000 } }, view: { root: false } },
  'root started a copy': { inside: { stray: { uid: 0 } } },
  'root started a copy, and we have no root': { inside: { stray: { uid: 0 } }, view: { root: false } },
  'exec runs as root': { inside: { privileged: true } },
  'its program is missing': { world: agentDead, inside: { missingPrograms: ['hermes'] } },
  'its program is missing on the host': { world: agentDead, inside: { missingPrograms: ['hermes'] }, view: unisolated },
  'its program is missing while it runs': { inside: { missingPrograms: ['hermes'] } },
  'its history is a folder': { world: agentDead, inside: { historyRefused: 'it is a folder' } },
  'files are closed to it': { world: agentDead, inside: { misowned: { count: 3, example: 'x', foreign: true } } },
  'a file of its own is closed to it': {
    world: agentDead,
    inside: { misowned: { count: 1, example: 'x' } },
    view: { root: false },
  },
  'files are closed to it, and we have no root': {
    world: agentDead,
    inside: { misowned: { count: 1, example: 'x', foreign: true } },
    view: { root: false },
  },
  'files are closed to it while it runs': { inside: { misowned: { count: 1, example: 'x' } } },
  "files are root's while it runs": { inside: ROOTS },
  "files are root's while it runs, and we have no root": { inside: ROOTS, view: { root: false } },
  'it has exited to be restarted': { world: agentDead, inside: exited(75) },
  'it has exited to be restarted, and the dashboard has crashed': {
    was: DASHBOARD,
    world: ({ model }) => model.reboot(),
    inside: exited(75),
  },
  'it has crashed after many restarts of its own': { world: agentDead, view: heals('requested', 6, 5, 4, 3, 2, 1) },
  'it was killed for lack of memory': { was: LIMITED, world: agentDead, inside: exited(137, true) },
  'it was killed for lack of memory, with no limit': { world: agentDead, inside: exited(137, true) },
  'it was killed for lack of memory, after five restarts': {
    was: LIMITED,
    world: agentDead,
    inside: exited(137, true),
    view: heals('memory', 5, 4, 3, 2, 1),
  },
  'its image lacks our folders': { world: agentDead, inside: NO_FOLDERS, view: { root: false } },
  'its image lacks our folders, and root can make one': { world: agentDead, inside: NO_FOLDERS },
  'our folders are closed while it runs': { inside: { unusable: NO_FOLDERS.unusable }, view: { root: false } },
})

const marker = (fields) => ({ marker: { is: 'valid', port: 8642, owner: 'root', ...fields } })
const tunnel =
  (fields) =>
  ({ model }) =>
    Object.assign(model.tunnels.get(8642), fields)
situations('ports', {
  'the marker is missing': { inside: marker({ is: 'missing' }) },
  'the marker is invalid': { inside: marker({ is: 'invalid', why: 'it is a link' }) },
  'the marker is refused': { inside: marker({ is: 'refused', why: 'its folder is a link' }) },
  'the marker is stale': { inside: marker({ port: 8643 }) },
  "the marker is stale and root's, and we have no root": { inside: marker({ port: 8643 }), view: { root: false } },
  "the marker is stale and the user's, and we have no root": {
    inside: marker({ port: 8643, owner: 'user' }),
    view: { root: false },
  },
  "the marker's folder is missing while the agent runs, and we have no root": {
    inside: NO_FOLDERS,
    view: { root: false },
  },
  "the marker is the user's": { inside: marker({ owner: 'user' }) },
  "the marker is the user's, and we have no root": { inside: marker({ owner: 'user' }), view: { root: false } },
  'the forward is gone': { world: ({ model }) => model.tunnels.clear() },
  'the forward is gone, and the inside is unknown': {
    world: ({ model }) => model.tunnels.clear(),
    view: { inside: blind },
  },
  'the forward is gone, and the agent is Stalled': {
    world: ({ model }) => model.reboot(),
    record: stalled('heal.budget'),
  },
  'the forward is broken': { world: tunnel({ broken: true }) },
  'the forward is silent, and so is the agent': {
    world: tunnel({ broken: true }),
    inside: running({ health: 'starting' }),
  },
  'a stranger has the port': { world: ({ model }) => (model.tunnels.clear(), model.foreignPorts.add(8642)) },
  'the forwards are unknown': { view: { forwards: blind } },
  'the bind address changes': { spec: { ports: { api: { bind: '0.0.0.0' } } } },
  'the port moves': { spec: { ports: { api: 8650 } } },
  'the dashboard leaves the spec': { was: DASHBOARD, spec: {} },
  'a refused spec had reserved another port': { spec: { image: 'plain:2' }, record: { ports: { api: 8650 } } },
  'an automatic port was taken before it served': { record: { ports: { api: 8650 } } },
})

const RICH = { agentConfig: { a: 1, b: { c: 2 } }, files: { 'x.md': 'x', 'y.md': 'y' } }
const NO_ROOT = { capabilities: { isolates: true, engine: true, root: false }, root: false }
const LOCKED = { ...RICH, readOnlyConfig: true }
situations(
  'configuration',
  {
    'keys and files change, come and go': {
      spec: { agentConfig: { a: 2, d: [1] }, files: { 'x.md': 'new', 'z.md': 'z' } },
    },
    'the same, while it is stopped': {
      spec: { agentConfig: { a: 2, b: { c: 2 } }, files: { 'x.md': 'new' } },
      world: inPhase('Stopped'),
    },
    'nothing changes while it is stopped': { was: LOCKED, spec: LOCKED, world: inPhase('Stopped') },
    'a key was edited, and one removed': { world: edit('config.yaml', 'a: secret') },
    'a key that leaves the spec was removed already': {
      spec: { ...RICH, agentConfig: { a: 1 } },
      world: edit('config.yaml', 'a: 1'),
    },
    'a file was edited': { world: edit('x.md', 'edited') },
    'a file became executable': {
      inside: ({ files }) => ({ files: { ...files, 'x.md': { ...files['x.md'], executable: true } } }),
    },
    'what is right is not yet recorded as ours': {
      record: { owned: { keys: [['a']], files: ['x.md'], providers: [] } },
    },
    'a file is a folder': {
      inside: ({ files }) => ({ files: { ...files, 'x.md': { is: 'refused', why: 'it is a folder' } } }),
    },
    'the configuration does not parse': { world: edit('config.yaml', '[') },
    'it does not parse, and its owner is about to be repaired': {
      world: edit('config.yaml', '['),
      inside: { misowned: { count: 1, example: 'config.yaml' } },
    },
    '.env overrides a variable': { world: edit('.env', 'API_SERVER_PORT=1') },
    'variables and the key change': {
      was: { env: { A: 'a', B: 'b' } },
      spec: { env: { A: 'c', S: { fromEnv: 'KEY_A' } }, serverKey: { fromEnv: 'SERVER_KEY' } },
    },
    'it becomes read-only': { spec: LOCKED },
    'it becomes read-only, with no root': { spec: LOCKED, view: noEngine },
    'it is new and read-only, where there is never root': { was: null, spec: LOCKED, view: NO_ROOT },
    'it is new and read-only, where nothing is isolated': {
      was: null,
      spec: { ...LOCKED, image: 'plain:1' },
      view: unisolated,
    },
    'it is read-only and its agent has exited, where there is never root': {
      spec: LOCKED,
      world: agentDead,
      view: NO_ROOT,
    },
    'it is read-only and gone, where there is never root': { was: LOCKED, spec: LOCKED, world: deleted, view: NO_ROOT },
    'it becomes read-only, where nothing is isolated': { spec: LOCKED, view: unisolated },
    'it is read-only, and changes': { was: LOCKED, spec: { ...LOCKED, agentConfig: { a: 2, b: { c: 2 } } } },
    'it is read-only, and .env overrides': { was: LOCKED, spec: LOCKED, world: edit('.env', 'API_SERVER_PORT=1') },
    'it is read-only in part': { was: LOCKED, spec: LOCKED, inside: { shield: 'partial' } },
    'it is no longer read-only': { was: LOCKED, spec: RICH },
    'it is no longer read-only, with no root': { was: LOCKED, spec: RICH, view: { root: false } },
    'network rules change': {
      was: { network: { allow: ['a.test', 'b.test'] } },
      spec: { network: { allow: [{ host: 'a.test', access: 'read-only' }, 'c.test:1'] } },
    },
    'the policy was edited': { was: KEYED, spec: KEYED, world: ({ sandbox }) => (sandbox.policy = {}) },
    'the policy is unknown': { view: { policy: blind } },
    'a key is rotated': { was: KEYED, spec: KEYED, world: ({ host }) => (host.env.KEY_A = 'secret-new') },
    'a credential and a provider go': { was: { ...KEYED, providers: ['shared'] }, spec: {} },
    'a credential goes, while the providers are unknown': { was: KEYED, spec: {}, view: { providers: blind } },
    'a provider was detached and deleted': {
      was: KEYED,
      spec: KEYED,
      world: ({ model, sandbox }) => model.providers.delete(sandbox.attached.pop()),
    },
    'the attached providers are unknown': { view: { attached: blind } },
    'the spec was rolled back': { record: { failed: { message: 'it exited' } } },
  },
  { was: RICH },
)

const check = (outcome) => ({ outcome, reason: 'Why', detail: 'in detail' })
situations(
  'status',
  {
    'all is well': {
      was: { ...DASHBOARD, ...KEYED, ...CHECK },
      show: 'status',
      view: { checks: { InferenceReachable: check('ok') } },
    },
    'all is well, where nothing is isolated': { show: 'status', inside: marker({ owner: 'user' }), view: unisolated },
    'a check fails': { was: CHECK, view: { checks: { 'Check/own': check('functional') } } },
    'the gateway is unknown': { view: { sandbox: blind, container: blind } },
    'the gateway lists nothing': { world: ({ model }) => (model.unlisted = true) },
    'it is gone': { world: deleted, view: noEngine },
    'a stranger has its name': { world: ({ host }) => host.addForeign('a') },
    'it is stopped': { was: CHECK, world: inPhase('Stopped') },
    'a restore is incomplete': { record: { restoring: { file: 'x' } } },
    'a replacement is incomplete': { record: { carry: { from: 'old' } } },
    'exec fails': { view: { inside: blind, forwards: blind } },
    'exec runs as root': { inside: { privileged: true, stray: { uid: 0 }, ...marker({ is: 'missing' }) } },
    'the agent was killed for lack of memory': { was: LIMITED, world: agentDead, inside: exited(137, true) },
    'a gateway-wide policy is in force': { view: { policy: unknown(problem('policy.global', 'it is', 'Lift it.')) } },
    'the login has expired': { record: stalled('gateway.login') },
    'a channel is down': { inside: running({ readiness: { ready: false, failing: ['telegram'] } }) },
    'a new exec has no placeholder': { was: KEYED, inside: { placeholders: [] } },
    'the agent has no placeholder': { was: KEYED, inside: running({ placeholders: [] }) },
    'a placeholder is on its way': { was: KEYED, inside: { placeholders: [] }, record: { settling: {} } },
    'there are no placeholders, where nothing is isolated': {
      was: KEYED,
      inside: { placeholders: [] },
      view: unisolated,
    },
    'the dashboard is down': { was: DASHBOARD, world: ({ sandbox }) => delete sandbox.inside.processes.dashboard },
    'the agent has another port': {
      inside: (inside) => ({ ...running({ port: 8650 })(inside), ...marker({ port: 8650 }) }),
    },
    'the agent is starting': { inside: running({ health: 'starting' }), world: ({ model }) => model.tunnels.clear() },
    'the agent fails': {
      inside: (inside) => ({
        ...running({ health: 'failing' })(inside),
        ...marker({ is: 'invalid', why: 'it is a link' }),
      }),
    },
    'a stranger has the port': { world: ({ model }) => (model.tunnels.clear(), model.foreignPorts.add(8642)) },
    'it is Stalled, and paused by an operator': { record: { ...stalled('heal.budget'), paused: { operator: true } } },
    'it was rolled back, and is paused by its spec': {
      record: { failed: { message: 'it exited' }, paused: { spec: true } },
    },
  },
  { show: 'faults' },
)

situations(
  'lost-forwards',
  {
    'the tunnel has ended': {},
    'its spec has changed': { spec: { ports: { api: 8650 } } },
    'its spec has not worked yet': { record: { applied: undefined } },
    'another run has accepted a newer spec': { record: { target: 'newer' } },
    'its spec now pauses it': { spec: { paused: true } },
    'its spec has paused it': { record: { paused: { spec: true } } },
    'an operator has paused it': { record: { paused: { operator: true } } },
    'its spec now stops it': { spec: { running: false } },
    'another source has taken it over': { record: { source: { id: 'other' } } },
    'it is adopted': { record: { adopted: { service: true } } },
    'work is under way': { view: { journal: { purpose: 'destroy', steps: [], at: 0 } } },
    'it is stopped': { world: inPhase('Stopped') },
    'the forwards are unknown': { view: { forwards: blind } },
    'a tunnel would also have to stop': {
      was: { ports: { dashboard: 'auto' } },
      world: ({ model }) => (model.tunnels.delete(18789), (model.tunnels.get(8642).bind = '0.0.0.0')),
    },
  },
  { show: 'lost', world: ({ model }) => model.tunnels.clear() },
)
