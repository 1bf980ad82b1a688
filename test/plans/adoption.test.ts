import { present } from '../../reconcilers/model/observation.ts'
import { blind, inPhase, noEngine, respec, situations } from './situation.ts'

const announcing =
  (port, ...answering) =>
  ({ supervised }) => ({ supervised: { ...supervised, inside: present({ port, answering }) } })
const adopted = (then?) => async (it) => {
  const sandbox = it.host.addForeign('a', 8645)
  await it.host.reconcile()
  await then?.({ ...it, sandbox })
}
const unforwarded = adopted(({ model }) => model.tunnels.clear())
const tunnelOn =
  (...ports) =>
  ({ host, model }) => {
    const { id } = host.addForeign('a', 8645)
    for (const port of ports) model.tunnels.set(port, { sandboxId: id, name: 'a', bind: '127.0.0.1', pid: port })
  }
situations(
  'adoption',
  {
    'it is adopted': { world: tunnelOn() },
    'only its forward shows its port': { world: tunnelOn(3000, 8645, 9000), view: announcing(undefined) },
    'nothing shows its port': { world: tunnelOn(8642, 8652), view: announcing(undefined) },
    'it is adopted while it is stopped': {
      spec: { adopt: true, running: false },
      world: ({ host, model }) => model.shutDown(host.addForeign('a'), 'Stopped'),
    },
    'it is not there': {},
    'it is ours': { was: {} },
    'its port is ours': {
      world: tunnelOn(),
      view: ({ supervised }) => ({ supervised: { ...supervised, holders: { 8645: 'b' } } }),
    },
    'its agent is silent': { world: unforwarded, view: announcing(8645) },
    'its inside is unknown': {
      spec: { adopt: true, ports: { dashboard: 18789 } },
      world: unforwarded,
      view: { supervised: { inside: blind, holders: {} } },
    },
    'its dashboard does not run': { spec: { adopt: true, ports: { dashboard: 18789 } }, world: adopted() },
    'its agent has another port': { world: unforwarded, view: announcing(8646) },
    'its forward has changed form': {
      world: adopted(),
      view: ({ forwards }) => ({
        forwards: present({ ...forwards.value, ours: [{ ...forwards.value.ours[0], service: true }] }),
      }),
    },
    'its form is remembered': { world: unforwarded, record: { adopted: { service: true } } },
    'it is stopped': { world: adopted(inPhase('Stopped')) },
    'it is stopped, as its spec says': { spec: { adopt: true, running: false }, world: adopted(inPhase('Stopped')) },
    'it runs, against its spec': { spec: { adopt: true, running: false }, world: adopted() },
    'it was made anew': { world: adopted(({ host }) => host.addForeign('a')) },
    'its spec no longer adopts it': { world: adopted(respec({})) },
    'a restart is asked for': { world: adopted(), show: 'command', mode: { restart: true } },
    'a restore is asked for': { world: adopted(), show: 'command', mode: { restore: 'x' } },
    'a snapshot while it is stopped': { world: adopted(inPhase('Stopped')), show: 'snapshot' },
    'a snapshot without an engine': { world: adopted(), show: 'snapshot', view: noEngine },
    'a destroy': { world: adopted(), show: 'destroy' },
    'its status': { spec: { adopt: true, ports: { dashboard: 18789 } }, world: adopted(), show: 'status' },
    'its status while silent': { world: unforwarded, view: announcing(8645), show: 'faults' },
    'its status while unseen': { world: unforwarded, view: { supervised: { inside: blind } }, show: 'faults' },
    'its status while stopped': { world: adopted(inPhase('Stopped')), show: 'faults' },
  },
  { was: null, spec: { adopt: true } },
)
