import { problem } from '../../reconcilers/model/problem.ts'
import { absent, present, unknown } from '../../reconcilers/model/observation.ts'
import { mapValues } from '../../reconcilers/model/values.ts'
import {
  agentDead,
  blind,
  crashedAt,
  deleted,
  INFERENCE,
  inPhase,
  NAME_CONFLICT,
  noEngine,
  owner,
  PLAIN,
  respec,
  situations,
  unisolated,
} from './situation.ts'

situations(
  'creation',
  {
    'a new sandbox': {
      spec: {
        inference: INFERENCE,
        resources: { cpu: 2 },
        files: { 'SOUL.md': 'calm' },
        ports: { dashboard: 'auto' },
        readOnlyConfig: true,
      },
    },
    'a new one that should not run': { spec: { ...PLAIN, running: false, inference: INFERENCE } },
    'its image is not here': { spec: { image: 'absent:1', running: false } },
    'its image needs an engine': { spec: {}, view: noEngine },
    'without an engine, the gateway pulls': { spec: { image: 'absent:1', running: false }, view: noEngine },
    'where nothing is isolated, images and providers mean nothing': {
      spec: { providers: ['x'], running: false },
      view: unisolated,
    },
    'the images are unknown': { spec: {}, view: { images: blind } },
    'the gateway is unknown': { spec: {}, view: { sandbox: blind } },
    'the engine is unknown': { spec: {}, view: { container: blind } },
    'its name is taken on another gateway': { spec: {}, view: NAME_CONFLICT },
    'its name is taken by hand': { spec: {}, world: ({ host }) => host.addForeign('a') },
    'a provider is missing': { spec: { providers: ['shared', 'nvidia'] } },
    "a provider has our name, and isn't ours": {
      spec: { inference: INFERENCE },
      view: { providers: present({ 'sk-a-bb55716942': { version: 'v' } }) },
    },
    'two secrets cannot be read': { spec: { env: { A: { fromEnv: 'X' }, B: { fromFile: 'y' } } } },
    'a dry run goes on without a secret': {
      spec: { ...PLAIN, running: false, credentials: { K: { fromEnv: 'X', hosts: ['a.test', 'b.test:1'] } } },
      mode: { dryRun: true },
    },
    'there is nothing to clone': { spec: { cloneFrom: { sandbox: 'b' } } },
    'there is no such snapshot to clone': { spec: { cloneFrom: { sandbox: 'b', snapshot: 'x' } } },
    'a clone that should not run': {
      spec: { ...PLAIN, running: false, cloneFrom: { sandbox: 'b' } },
      view: { clone: present({ file: '/s/b.tar.gz', taken: 0 }) },
    },
    'a killed run created it': { spec: { ...PLAIN, running: false }, world: crashedAt('create') },
    'a killed run left it in Provisioning': {
      spec: { ...PLAIN, running: false },
      world: crashedAt('create', 'crash-after', inPhase('Provisioning')),
    },
    'a killed run left it Stopped': {
      spec: { ...PLAIN, running: false },
      world: crashedAt('create', 'crash-after', inPhase('Stopped')),
    },
    'a killed run created it from another image': {
      spec: { ...PLAIN, running: false },
      world: crashedAt('create', 'crash-after', respec({ image: 'plain:2', running: false })),
    },
    'a killed run created it, and its gateway changes': {
      spec: PLAIN,
      world: crashedAt('create', 'crash-after', respec({ ...PLAIN, openshell: { gateway: 'other' } })),
    },
    'a killed run created it, and its agent changes': {
      spec: PLAIN,
      world: crashedAt('create', 'crash-after', respec({ ...PLAIN, agent: 'echo', running: false })),
    },
    'a killed run left it in Deleting': { spec: PLAIN, world: crashedAt('create', 'crash-after', inPhase('Deleting')) },
  },
  { was: null },
)

situations('phases', {
  'all is well': {},
  'it should stop': { spec: { running: false } },
  'it should stop, and has a namesake': { spec: { running: false }, view: NAME_CONFLICT },
  'it was stopped outside': { world: inPhase('Stopped') },
  'it is stopped, and the engine is unknown': { world: inPhase('Stopped'), view: { container: blind } },
  'it is stopped, and its spec changes': { was: { running: false }, spec: { running: false, inference: INFERENCE } },
  'it was deleted outside': { was: { ...PLAIN, running: false }, world: deleted },
  'the gateway lists nothing': {
    world: ({ model }) => (model.unlisted = true),
    view: { container: present({ id: '0123456789abcdef' }) },
  },
  'it is Stopping': { world: inPhase('Stopping') },
  'it is Provisioning': { world: inPhase('Provisioning'), view: { container: absent } },
  'its token has expired': {
    world: ({ sandbox }) => Object.assign(sandbox, { phase: 'Provisioning', signals: ['token-expired'] }),
  },
  'the login has expired': { view: { sandbox: unknown(problem('gateway.login', 'log in')) } },
  'it is in Error': { world: (it) => (inPhase('Error')(it), (it.sandbox.signals = ['disk-full', 'token-expired'])) },
  'it is Completed, and should not run': { was: { running: false }, world: inPhase('Completed') },
  'another state folder made it': { view: owner('unregistered') },
  'it belongs to another source': { record: { source: { id: 'elsewhere' } } },
  'it is taken over': { record: { source: { id: 'elsewhere' } }, mode: { takeOver: true } },
  'its file moved': {
    view: ({ record }) => ({ record: { ...record, source: { ...record.source, file: 'old.yaml' } } }),
  },
  'its checkout moved': {
    view: ({ record }) => ({ record: { ...record, source: { ...record.source, root: '/old' } } }),
  },
  'its terms change': { spec: { protect: true, replace: 'auto' }, record: { labels: { a: 'b' } } },
  'its spec pauses it': { spec: { paused: true }, world: agentDead },
  'an operator paused it': { record: { paused: { spec: false, operator: true } }, world: agentDead },
  'a restart meets a pause': { show: 'command', mode: { restart: true }, record: { paused: { spec: true } } },
  'a watcher without its spec meets a pause': { show: 'command', record: { paused: { operator: true } } },
  'it moves to another host': { spec: { host: 'other' } },
  'it moves to another host while its gateway is unknown': { spec: { host: 'other' }, view: { sandbox: blind } },
  'its gateway changes': { spec: { openshell: { gateway: 'other' } } },
  'its agent and workspace change': { spec: { agent: 'echo', openshell: { workspace: 'w' } } },
  'its gateway changes after it was deleted, with a provider left': {
    was: { inference: INFERENCE, running: false },
    spec: { openshell: { gateway: 'other' } },
    world: deleted,
  },
  'its agent changes after it was deleted, with a provider left': {
    was: { inference: INFERENCE },
    spec: { agent: 'echo', ...PLAIN, running: false },
    world: deleted,
  },
  'a provider joins its spec': { spec: { providers: ['shared'] } },
  'a provider leaves its spec': { was: { providers: ['shared'] }, spec: {} },
  'the write of its credential was never confirmed': {
    was: { inference: INFERENCE },
    view: ({ record }) => ({ record: { ...record, credentials: mapValues(record.credentials, () => '') } }),
  },
  'one key leaves its spec while another has drifted': {
    was: { agentConfig: { a: 1, b: 1 } },
    spec: { agentConfig: { a: 2 } },
  },
  'its spec changes while its agent is down': { spec: { env: { A: 'b' } }, world: agentDead },
  'it has a forward on a port that was never its own': {
    world: ({ model }) => model.tunnels.set(8650, { ...model.tunnels.get(8642), pid: 99 }),
  },
  'its agent and gateway change after it was deleted': {
    spec: { agent: 'echo', ...PLAIN, running: false, openshell: { gateway: 'other' } },
    world: deleted,
  },
})
