import { ALLOW, noEngine, PLAIN, situations } from './situation.ts'

const PANDAS = { ...PLAIN, packages: { pip: ['pandas', 'numpy'] } }
const MOUNTED = { ...PLAIN, mounts: [{ from: '/srv/documents', to: '/sandbox/documents' }] }

situations(
  'packages-and-mounts',
  {
    'new packages wait for approval': { spec: PANDAS },
    'their layer is built before the agent is stopped': { spec: PANDAS, mode: ALLOW, show: 'steps' },
    'their order means nothing': { was: PANDAS, spec: { ...PLAIN, packages: { pip: ['numpy', 'pandas', 'numpy'] } } },
    'they need an engine, also on a named image': { spec: PANDAS, mode: ALLOW, view: noEngine },
    'a new mount waits for approval': { spec: MOUNTED },
    'the gateway is asked before the agent is stopped': { spec: MOUNTED, mode: ALLOW, show: 'steps' },
    'OpenShell 0.1 has three settings': {
      was: null,
      spec: MOUNTED,
      world: ({ model }) => (model.traits = { ...model.traits, admitsResources: true, driver: 'podman' }),
      show: 'steps',
    },
    'a sandbox that has its mounts gets no warning': {
      was: null,
      spec: MOUNTED,
      world: ({ host }) => host.reconcile(),
    },
    'a new sandbox shows both': { was: null, spec: { ...PANDAS, ...MOUNTED } },
    'mounts need an engine': { spec: MOUNTED, mode: ALLOW, view: noEngine },
  },
  { was: PLAIN },
)
