import { agentDead, ALLOW, deleted, edit, inPhase, KEYED, PLAIN, situations } from './situation.ts'

const doomed = (call, fate, then?) => (it) => (then?.(it), it.host.doom(call, fate, Infinity))
const stopped = (then) => (it) => (inPhase('Stopped')(it), then(it))

situations(
  'applied',
  {
    'a new sandbox': {
      was: null,
      spec: { ...KEYED, files: { x: 'x' }, providers: ['shared'], protect: true, ports: { dashboard: 'auto' } },
    },
    'a heal': { world: agentDead },
    'a heal of the dashboard': {
      was: { ports: { dashboard: 'auto' } },
      world: ({ sandbox }) => delete sandbox.inside.processes.dashboard,
    },
    'a move of the port': { spec: { ports: { api: 8650 } } },
    'keys, files and providers come and go': {
      was: { agentConfig: { a: 1 }, files: { x: 'x' }, providers: ['shared'] },
      spec: { ...KEYED, files: { y: 'y' } },
    },
    'one of two providers leaves': { was: { ...KEYED, providers: ['shared'] }, spec: { providers: ['shared'] } },
    'a change that the agent fails on': { spec: { env: { FATAL: '1' } } },
    'a replacement': { was: PLAIN, spec: { image: 'plain:2' }, mode: ALLOW },
    'a replacement that carries an edited file': {
      was: { ...PLAIN, files: { x: 'x' } },
      spec: { image: 'plain:2', files: { x: 'x' } },
      mode: ALLOW,
      world: edit('x', 'y'),
    },
    'files that are closed to the agent': {
      world: (it) => (agentDead(it), (it.sandbox.inside.misowned = { count: 1, example: 'x' })),
    },
    'an agent that is still starting': {
      world: ({ model, sandbox }) => {
        const agent = Object.assign(sandbox.inside.processes.api, { frozen: true, since: model.now })
        model.fate = (call) => void (agent.frozen &&= call !== 'await')
      },
    },
    'a replacement that fails': { was: PLAIN, spec: { image: 'broken:1' }, mode: ALLOW },
    'a replacement by an unfit image': { was: PLAIN, spec: { image: 'empty:1' }, mode: ALLOW },
    'a replacement whose forward fails': {
      was: PLAIN,
      spec: { image: 'plain:2', ports: { api: 8650 } },
      mode: ALLOW,
      world: ({ host }) => host.doom('startForward'),
    },
    'a revival': { was: { ...PLAIN, replace: 'onError' }, world: inPhase('Error') },
    'a sandbox that was deleted outside': {
      was: { ...PLAIN, files: { x: 'x' }, agentConfig: { a: 1 } },
      world: deleted,
    },
    'a configuration that drifted while it was stopped': {
      was: { agentConfig: { a: 1 } },
      world: stopped(edit('config.yaml', 'a: 2')),
    },
    'a file that drifted while it was stopped': { was: { files: { x: 'x' } }, world: stopped(edit('x', 'y')) },
    'a lock that was lost while it was stopped': {
      was: { readOnlyConfig: true },
      world: stopped(({ sandbox }) => delete sandbox.inside.shield),
    },
    'a stall that is over': {
      world: ({ model }) =>
        model.disk.set(
          'registry.json',
          model.disk
            .get('registry.json')
            .replace('"failedStarts": 0', '"failedStarts":3,"stalled":{"code":"heal.budget","message":"x"}'),
        ),
    },
  },
  { show: 'apply' },
)

const pretended = (call, row) => ({ ...row, world: doomed(call, 'pretend', row.world) })
situations(
  'unconfirmed',
  {
    build: pretended('build', { was: null, spec: {} }),
    create: pretended('create', { was: null, spec: PLAIN }),
    key: pretended('disk.write sandboxes/a/server-key', {
      world: ({ model }) => model.disk.delete('sandboxes/a/server-key'),
    }),
    start: pretended('start', { world: inPhase('Stopped') }),
    stop: pretended('stop', { spec: { running: false } }),
    'stop of a sandbox without an agent': pretended('stop', { spec: { running: false }, world: agentDead }),
    delete: pretended('delete', { was: PLAIN, spec: { image: 'plain:2' }, mode: ALLOW }),
    'put of a credential': pretended('putCredential', { spec: KEYED }),
    'removal of a credential': pretended('removeCredential', { was: KEYED, spec: {} }),
    attach: pretended('attach', { spec: { providers: ['shared'] } }),
    detach: pretended('detach', { was: { providers: ['shared'] }, spec: {} }),
    policy: pretended('setPolicy', { spec: { network: { allow: ['a.test'] } } }),
    marker: pretended('marker.publish', { world: ({ sandbox }) => (sandbox.inside.marker.port = 8650) }),
    configuration: pretended('file.swap', { spec: { agentConfig: { a: 1 } } }),
    lock: pretended('config.shield', { spec: { readOnlyConfig: true } }),
    unlock: pretended('config.shield', { was: { readOnlyConfig: true }, spec: {} }),
    files: pretended('files.sync', { spec: { files: { x: 'x' } } }),
    dotenv: pretended('env.disarm', { world: edit('.env', 'API_SERVER_PORT=1') }),
    eviction: pretended('stray.stop', {
      world: ({ sandbox }) => (sandbox.inside.stray = { pid: 9, startTime: '9', uid: 0 }),
    }),
    forward: pretended('startForward', { world: ({ model }) => model.tunnels.clear() }),
  },
  { show: 'steps' },
)
