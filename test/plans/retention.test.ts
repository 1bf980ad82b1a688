import { ALLOW, blind, crashedAt, deleted, inPhase, PLAIN, situations } from './situation.ts'

const SCHEDULED = { snapshots: { every: '6h' } }
const later = (hours, then?) => (it) => ((it.model.now += hours * 3_600_000), then?.(it))
const lostRegistry = (it) => (deleted(it), it.model.disk.delete('registry.json'))
const strayCopy = ({ model }) => model.carried.set('a', new Map())

situations('retention', {
  'it vanished': { was: SCHEDULED, world: later(3, deleted) },
  'it vanished, and its snapshots cannot be listed': { was: SCHEDULED, world: deleted, view: { clone: blind } },
  'it vanished, and its agent changes': {
    was: SCHEDULED,
    spec: { agent: 'echo', running: false, ...PLAIN },
    world: deleted,
  },
  'the registry is lost, and the snapshots are not': { was: SCHEDULED, spec: { running: false }, world: lostRegistry },
  'it started empty beside them': { record: { lineage: { id: 'x', provisional: true } } },
  'its snapshots are current': { was: SCHEDULED, world: later(11), show: 'faults' },
  'its snapshots are overdue': { was: SCHEDULED, world: later(13), show: 'faults' },
  'its last snapshot failed': { was: SCHEDULED, record: { snapshotFailure: 'the disk is full' }, show: 'faults' },
  'its last snapshot failed, and is tried again': { was: SCHEDULED, record: { snapshotFailure: 'the disk is full' } },
  'a delete may have begun, and the spec is reverted': {
    spec: PLAIN,
    world: crashedAt('delete', 'crash-before', ({ host }) => (host.specs.a = {})),
  },
  'the first release was killed in its delete': {
    spec: PLAIN,
    world: crashedAt('delete', 'crash-before', inPhase('Stopped')),
    record: { deleting: undefined },
  },
  'a copy is there that the registry does not know of': { world: strayCopy },
  'the same, and it needs a new sandbox': { spec: PLAIN, world: strayCopy, mode: ALLOW },
  'the same, and it is destroyed': { world: strayCopy, show: 'destroy' },
  'its agent failed on a new sandbox, whose inside cannot be seen': {
    spec: { image: 'broken:1' },
    world: async ({ host, model }) => {
      model.fate = () => (model.registry().a.failed ? 'crash-before' : undefined)
      await host.reconcile(ALLOW)
      host.doom('nothing')
    },
    view: { inside: blind },
  },
  'a restore finds no room': {
    show: 'steps',
    mode: { restore: 'x' },
    world: ({ host }) => host.doom('checkRoom'),
  },
  'a restore cannot save what is there': {
    show: 'steps',
    mode: { restore: 'x' },
    world: ({ host }) => (host.model.fate = (call) => (call === 'snapshot' ? 'fail' : undefined)),
  },
  'a restore fails before it touches the home': {
    show: 'steps',
    mode: { restore: 'x' },
    world: ({ host }) => host.doom('checkRestore'),
  },
})
