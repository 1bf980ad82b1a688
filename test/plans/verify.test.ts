import { agentDead, ALLOW, crashedAt, INFERENCE, situations } from './situation.ts'

const was = {
  image: 'plain:1',
  inference: INFERENCE,
  checks: { mail: { command: ['true'] } },
  verify: { chat: true, checks: ['mail', 'InferenceReachable'] },
}
const changed = { ...was, env: { A: 'b' } }
const typo = { ...was, inference: { ...INFERENCE, model: 'typo' } }
const applied = ({ host }) => host.reconcile(ALLOW)
const outage = ({ model }) => (model.outage = 503)

situations(
  'verify',
  {
    'a new sandbox is verified before it counts as working': { was: null, spec: was },
    'a change is tried before and after': { spec: changed },
    'a change that restarts nothing is verified too': { spec: { ...was, network: { allow: ['pypi.test:443'] } } },
    'a replacement is tried after its image is ready, and before the agent stops': {
      spec: { ...was, image: undefined },
      mode: ALLOW,
    },
    'what tests something else after the change is not tried before it': {
      spec: {
        ...was,
        checks: { mail: { command: ['other'] } },
        inference: { ...INFERENCE, baseUrl: 'https://n.test' },
      },
    },
    'an agent that is down cannot be tried before': { spec: changed, world: agentDead },
    'a run that was killed after the launch leaves the verification to the next': {
      spec: changed,
      world: crashedAt('await'),
    },
    'healing verifies nothing': { world: agentDead },
    'verify by itself is no change': { was: { ...was, verify: undefined }, spec: was },
    'a sandbox that should not run is verified when it starts': { spec: { ...changed, running: false } },
    'a mute change is rolled back': { spec: typo, show: 'apply' },
    'it is then left alone': { spec: typo, world: applied },
    'an edit of verify tries it again': {
      spec: typo,
      world: async (it) => (await applied(it), (it.host.specs.a = { ...typo, verify: { checks: ['mail'] } })),
    },
    'a failed check is rolled back': { spec: { ...was, env: { FAILS: 'Check/mail' } }, show: 'steps' },
    'a mute replacement is replaced again': { spec: { ...was, image: 'mute:1' }, mode: ALLOW, show: 'steps' },
    'an outage that began before the change does not condemn it': { spec: changed, world: outage, show: 'steps' },
    'a mute first spec stays in place': { was: null, spec: typo, show: 'steps' },
    'status says so': { was: null, spec: typo, world: applied, show: 'faults' },
    'a command that reads no spec does not mark it as working': {
      was: null,
      spec: typo,
      world: crashedAt('await'),
      show: 'command',
    },
  },
  { was },
)
