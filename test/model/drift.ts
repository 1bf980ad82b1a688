// What happens to a sandbox behind the controller's back.
const exits =
  (status, outOfMemory = false) =>
  ({ inside }) => {
    if (inside.processes.api) inside.exits.api = { status, outOfMemory }
    delete inside.processes.api
  }

function hasStopCopy({ name, id, phase }, model) {
  const { carry } = model.registry()[name] ?? {}
  return carry?.atStop && carry.from === id && phase === 'Stopped'
}

export const DRIFT = {
  'agent dies': ({ inside }) => delete inside.processes.api,
  'agent asks for a restart': exits(75),
  'agent runs out of memory': exits(137, true),
  'agent rejects its configuration': exits(78),
  'agent starts a long turn': ({ inside }) => inside.processes.api && (inside.processes.api.busy = true),
  'channel goes down': ({ inside }) => inside.processes.api && (inside.processes.api.channelDown = true),
  'root writes in the home': ({ inside }) =>
    inside.processes.api && (inside.misowned = { count: 1, example: 'state.db', foreign: true }),
  'agent freezes': ({ inside }) => inside.processes.api && (inside.processes.api.frozen = true),
  'marker is deleted': ({ inside }) => (inside.marker = undefined),
  'marker goes stale': ({ inside }) => (inside.marker = { port: 8652, owner: 'user' }),
  'config is edited': ({ inside }) =>
    inside.shield || inside.files.set('config.yaml', 'model: { default: other }\ntheirs: 1\n'),
  'file is edited': ({ inside }) => inside.files.set('SOUL.md', 'edited'),
  '.env overrides': ({ inside }) => inside.files.set('.env', 'API_SERVER_PORT=1\n'),
  'policy is edited': (sandbox) => (sandbox.policy = { ...sandbox.policy, network_policies: {} }),
  'provider is detached': (sandbox) => sandbox.attached.pop(),
  'forward dies': ({ id }, { tunnels }) =>
    tunnels.forEach((each, port) => each.sandboxId === id && tunnels.delete(port)),
  'forward hangs': ({ id }, { tunnels }) => tunnels.forEach((each) => each.sandboxId === id && (each.broken = true)),
  'forward loses its row': ({ name }, { rows }) => rows.forEach((each, port) => each === name && rows.delete(port)),
  'sandbox is stopped': (sandbox, model) => sandbox.phase === 'Ready' && model.shutDown(sandbox, 'Stopped'),
  'sandbox breaks': (sandbox, model) => sandbox.phase === 'Ready' && model.shutDown(sandbox, 'Error'),
  'gateway is killed': (sandbox, model) =>
    sandbox.phase === 'Ready' && model.shutDown(Object.assign(sandbox, { reason: 'StartFailed' }), 'Error'),
  'container is pruned': (sandbox, model) => {
    if (!hasStopCopy(sandbox, model) || !model.hasEngine || sandbox.orphaned) return
    Object.assign(sandbox, { container: undefined, phase: 'Error', hasData: false }).inside.files = new Map()
  },
  'agent learns': ({ name, inside }, model) => {
    if (!inside.processes.api || inside.processes.api.frozen) return
    model.learnt[name] = `${model.learnt[name] ?? ''}+`
    inside.files.set('memory', `${inside.files.get('memory') ?? ''}+`)
  },
  'root starts a copy': ({ inside, phase }) =>
    phase === 'Ready' && !inside.processes.api && (inside.stray = { pid: 9, startTime: '9', uid: 0 }),
  'sandbox is deleted': (sandbox, model) => {
    const isCopied = hasStopCopy(sandbox, model)
    if (model.registry()[sandbox.name]?.carry && !isCopied) return
    model.shutDown(sandbox, 'Deleting')
    model.sandboxes.delete(sandbox.name)
    if (!isCopied) delete model.learnt[sandbox.name]
  },
  'provider fails': (_, model) => (model.outage = 503),
  'provider recovers': (_, model) => (model.outage = undefined),
  reboot: (_, model) => model.reboot(),
}
