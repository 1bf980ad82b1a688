import { ALLOW, INFERENCE, situations } from './situation.ts'

const was = { image: 'plain:1', inference: INFERENCE }
const moved = { ...was, openshell: { gateway: 'other' } }

situations(
  'moves',
  {
    'another gateway needs approval': { spec: moved, mode: {} },
    'another gateway is made ready before the agent stops': { spec: moved },
    'another workspace is a move too': { spec: { ...was, openshell: { workspace: 'team' } }, mode: {} },
    'a move waits while the sandbox should not run': { spec: { ...moved, running: false } },
    'a gateway that has a sandbox of this name is refused': {
      spec: moved,
      view: ({ places }) => ({ places: [{ ...places[0], sandbox: { is: 'present', value: 'id' } }] }),
    },
    'a rename is a replacement under the old name, and then goes on under the new': {
      world: ({ host }) => (host.specs = { b: { ...was, renamedFrom: 'a' } }),
    },
    'an adopted sandbox is stopped and copied, and not deleted': {
      was: null,
      async world({ host }) {
        host.addForeign('a', 8642)
        host.specs = { a: { adopt: true } }
        await host.reconcile()
        host.specs = { b: { ...was, renamedFrom: 'a' } }
      },
    },
  },
  { was, mode: ALLOW },
)
