import { absent } from '../../reconcilers/model/observation.ts'
import {
  agentDead,
  ALLOW,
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
} from './situation.ts'

const NEW = { image: 'plain:2' }
const revivals =
  (...minutes) =>
  ({ record, now }) => ({ record: { ...record, revivals: minutes.map((each) => now - each * 60_000) } })
situations(
  'replacement',
  {
    'a new image awaits consent': { spec: { ...NEW, resources: { gpu: 1 } } },
    'in a dry run, that is a warning': { spec: NEW, mode: { dryRun: true } },
    'a new image with consent': { spec: NEW, mode: ALLOW, inside: { stray: { pid: 9, uid: 1000 } } },
    'a stopped sandbox is read first': { spec: { image: 'absent:1', replace: 'auto' }, world: inPhase('Stopped') },
    'it should not run, so the replacement waits': { spec: { ...NEW, running: false }, world: inPhase('Stopped') },
    "another sandbox's replacement has failed": { spec: NEW, mode: { ...ALLOW, haltedBy: 'b' } },
    'its inside is unknown': { spec: NEW, mode: ALLOW, view: { inside: blind } },
    'it is revived, even while replacements are halted': {
      spec: { ...PLAIN, replace: 'onError' },
      world: inPhase('Error'),
      mode: { haltedBy: 'b' },
      view: revivals(1, 2, 60),
    },
    'it was revived too often': {
      spec: { ...PLAIN, replace: 'onError' },
      world: inPhase('Error'),
      view: revivals(1, 2, 59),
    },
    'it stays Stalled for that': {
      spec: { ...PLAIN, replace: 'onError' },
      world: inPhase('Error'),
      record: { stalled: { code: 'revive.budget' } },
    },
    'it is in Error, and still serves': { world: ({ sandbox }) => (sandbox.phase = 'Error') },
    'it is in Error, with no engine': { world: inPhase('Error'), mode: ALLOW, view: noEngine },
    'it is in Error, with no container': { world: inPhase('Error'), mode: ALLOW, view: { container: absent } },
    'a killed run deleted the old one': { spec: NEW, world: crashedAt('delete') },
    'and the copy is lost': { spec: NEW, world: crashedAt('delete'), view: { carried: false } },
    'and it should no longer run': {
      spec: NEW,
      world: crashedAt('delete', 'crash-after', respec({ ...NEW, running: false })),
    },
    'a killed run made the copy, and the word is not given again': { spec: NEW, world: crashedAt('stopForward') },
    'the new one waits for its data, and a further spec is refused': {
      spec: NEW,
      world: crashedAt('create', 'crash-after', respec({ ...NEW, providers: ['missing'] })),
    },
    'the new one has served, and its agent is down during a rollback': {
      spec: NEW,
      mode: { ...ALLOW, rollback: true },
      world: crashedAt('startForward', 'crash-before', (it) => (agentDead(it), respec(PLAIN)(it))),
    },
    'it is in Error, and its log tells of an expired token': {
      mode: ALLOW,
      world: (it) => (inPhase('Error')(it), (it.sandbox.signals = ['token-expired'])),
    },
    'a rollback meets a copy that went into another sandbox': {
      spec: NEW,
      mode: { ...ALLOW, rollback: true },
      world: agentDead,
      view: ({ record, now }) => ({
        record: { ...record, carry: { from: record.sandbox.id, into: { id: 'other', at: now, served: false } } },
      }),
    },
    'the new one is unfit': { spec: { image: 'empty:1' }, world: crashedAt('create') },
    'the new one broke long after an unseen launch': {
      spec: NEW,
      mode: ALLOW,
      world: crashedAt('launch', 'crash-after', (it) => (inPhase('Error')(it), (it.model.now += 690_000))),
    },
  },
  { was: PLAIN },
)

situations('data', {
  'a snapshot is due': { was: { snapshots: { every: '1h' } } },
  'a snapshot is not due': { was: { snapshots: { every: '61m' } } },
  'there is no snapshot yet': { spec: { snapshots: { every: '1h' } } },
  'the snapshots are unknown': { was: { snapshots: { every: '1h' } }, view: { latestSnapshot: blind } },
  'a restart takes none': { was: { snapshots: { every: '1h' } }, show: 'command', mode: { restart: true } },
  'a snapshot of a stopped sandbox': { show: 'snapshot', world: inPhase('Stopped') },
  'a snapshot of one in Error': { show: 'snapshot', world: inPhase('Error') },
  'a snapshot of one that is gone': { show: 'snapshot', world: deleted },
  'a snapshot of one whose inside is unknown': { show: 'snapshot', view: { inside: blind } },
  'a snapshot during a restore': { show: 'snapshot', record: { restoring: { file: 'x' } } },
  'a restore under a read-only configuration': {
    was: { readOnlyConfig: true },
    show: 'command',
    mode: { restore: '/s/x.tar.gz' },
  },
  'a restore into a stopped sandbox': { was: { running: false }, show: 'command', mode: { restore: 'x' } },
  'a restore into a sandbox that was deleted': { was: PLAIN, show: 'command', mode: { restore: 'x' }, world: deleted },
  'a restore in the middle of a replacement': {
    was: PLAIN,
    spec: NEW,
    show: 'command',
    mode: { restore: 'x' },
    world: crashedAt('delete'),
  },
  'an incomplete restore': { record: { restoring: { file: 'x', keepLive: true } }, world: agentDead },
  'a destroy': { was: { inference: INFERENCE }, show: 'destroy' },
  'a destroy of a stopped sandbox, during a restore': {
    show: 'destroy',
    world: inPhase('Stopped'),
    record: { restoring: { file: 'x' } },
  },
  'a destroy without a snapshot': { show: 'destroy', mode: { snapshot: false }, view: { providers: blind } },
  'a destroy whose providers are unknown': {
    was: { inference: INFERENCE },
    show: 'destroy',
    view: { providers: blind },
  },
  'a destroy of a protected sandbox': { was: { protect: true }, show: 'destroy' },
  'a destroy that cannot save': { show: 'destroy', world: inPhase('Error'), view: noEngine },
  'a destroy with a namesake': { show: 'destroy', view: NAME_CONFLICT },
  'a destroy of one that is gone': { show: 'destroy', world: deleted },
  'a destroy of one that never held data': { was: null, spec: PLAIN, show: 'destroy', world: crashedAt('create') },
  'a destroy in the middle of a replacement': { was: PLAIN, spec: NEW, show: 'destroy', world: crashedAt('delete') },
})

const journal = (purpose, at, ...steps) => ({ journal: { purpose, at, steps } })
const failed = (step) => journal('undo', 0, step)
const returned = ({ record }) => ({ record: { ...record, sandbox: { attempt: '1', former: record.sandbox } } })
situations('recovery', {
  'a failed start left it running': { view: failed({ kind: 'sandbox.start' }) },
  'a failed start left it running, with no engine': { view: { ...failed({ kind: 'sandbox.start' }), ...noEngine } },
  'a failed start left it Starting': { world: inPhase('Starting'), view: failed({ kind: 'sandbox.start' }) },
  'a failed start left it Stopped, with its container running': {
    world: ({ sandbox }) => (sandbox.phase = 'Stopped'),
    view: failed({ kind: 'sandbox.start' }),
  },
  'a failed start left nothing': { was: { running: false }, view: failed({ kind: 'sandbox.start' }) },
  'a failed start left it in Error': {
    world: ({ sandbox }) => (sandbox.phase = 'Error'),
    view: failed({ kind: 'sandbox.start' }),
  },
  'a failed start, and then a stranger took its name': {
    view: (view) => ({ ...failed({ kind: 'sandbox.start' }), ...owner('foreign')(view) }),
  },
  'a failed snapshot had started it': { view: failed({ kind: 'snapshot.create', thenStop: true }) },
  'a failed snapshot had not': { view: failed({ kind: 'snapshot.create' }) },
  'a failed create left a sandbox': {
    was: null,
    spec: PLAIN,
    world: crashedAt('create'),
    view: failed({ kind: 'sandbox.create' }),
  },
  'a failed create left a sandbox in Error': {
    was: null,
    spec: PLAIN,
    world: crashedAt('create', 'crash-after', inPhase('Error')),
    view: failed({ kind: 'sandbox.create' }),
  },
  'a failed create, and the sandbox has been used since': { view: failed({ kind: 'sandbox.create' }) },
  'a failed create, and a stranger has the name': {
    was: null,
    spec: PLAIN,
    world: crashedAt('create'),
    view: (view) => ({ ...failed({ kind: 'sandbox.create' }), ...owner('foreign')(view) }),
  },
  'a create met the sandbox that was taken for gone': { view: returned },
  'a destroy of that sandbox was killed': {
    view: (view) => ({ ...returned(view), ...journal('destroy', 0, { kind: 'snapshot.create' }) }),
  },
  'the outcome is unknown': { view: { ...failed({ kind: 'sandbox.start' }), container: blind } },
  'a destroy was killed before its snapshot': {
    world: inPhase('Error'),
    view: journal('destroy', 0, { kind: 'snapshot.create' }, { kind: 'sandbox.delete' }),
  },
  'a destroy was killed during its delete': {
    world: inPhase('Deleting'),
    view: journal('destroy', 1, { kind: 'snapshot.create' }, { kind: 'sandbox.delete' }),
  },
  'a destroy without a snapshot was killed': { view: journal('destroy', 0, { kind: 'sandbox.delete' }) },
})
