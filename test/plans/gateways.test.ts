import { LINE_0_1 } from '../model/model.ts'
import { ALLOW, inPhase, NAME_CONFLICT, PLAIN, situations } from './situation.ts'

const on01 = (then?) => (it) => ((it.model.traits = LINE_0_1), then?.(it))
const because = (phase, cause) => (it) => (inPhase(phase)(it), (it.sandbox.cause = cause))
const renewed = ({ model }) => model.renewGateway()
const noSsh = ({ model }) => (model.traits = { noSsh: true })
const withTls = (tls) => ({
  policy: {
    network_policies: { own: { endpoints: [{ host: 'a.test', port: 443, tls }], binaries: [{ path: '/x' }] } },
  },
})

const TCP = {
  policy: {
    network_policies: {
      db: { endpoints: [{ host: 'db.test', port: 5432, protocol: 'tcp' }], binaries: [{ path: '/x' }] },
    },
  },
}
const on00 = (then?) => (it) => ((it.model.traits = { fixesTcpAtCreation: true }), then?.(it))

situations('gateways', {
  'on 0.0 it gets its first tcp endpoint': { spec: TCP, world: on00() },
  'on 0.0 that replacement is approved': { spec: TCP, world: on00(), mode: ALLOW, show: 'steps' },
  'on 0.0 its tcp endpoint was removed by hand': { was: TCP, world: on00(({ sandbox }) => (sandbox.policy = {})) },
  'on 0.1 it gets its first tcp endpoint': { spec: TCP, world: on01() },
  'on 0.1 it is in Error': { world: on01(because('Error', 'ContainerExited: exit code 137')) },
  'on 0.1 it is Completed, and should not run': { was: { running: false }, world: on01(inPhase('Completed')) },
  'on 0.1 it is in Error, and has a namesake': { world: on01(inPhase('Error')), view: NAME_CONFLICT },
  'on 0.1 it is in Error, and its image changes': { spec: PLAIN, world: on01(inPhase('Error')), mode: ALLOW },
  'on 0.1 it is in Error, and a stop and a start have failed': {
    world: on01(inPhase('Error')),
    mode: { recoveryFailed: true },
  },
  'its configuration is invalid': { world: on01(because('Provisioning', 'ConfigurationInvalid: endpoints overlap')) },
  'it is Suspending': { world: on01(inPhase('Suspending')) },
  'it is Suspended': { world: on01(inPhase('Suspended')) },
  'its phase is unknown to us, and its image changes': { spec: PLAIN, world: inPhase('Migrating'), mode: ALLOW },
  'its phase is unknown to us, and it is destroyed': { world: inPhase('Migrating'), show: 'destroy' },
  'its gateway was set up anew': { world: renewed },
  'its gateway was set up anew, and it may be replaced': { world: renewed, mode: ALLOW },
  'its gateway was set up anew: status': { world: renewed, show: 'faults' },
  'ssh is missing for a new sandbox': { was: null, spec: {}, world: noSsh },
  'ssh is missing for a replacement': { spec: PLAIN, world: noSsh, mode: ALLOW },
  'on 0.0 its policy has tls: terminate': { spec: withTls('terminate') },
  'on 0.1 its policy has tls: terminate': { spec: withTls('terminate'), world: on01() },
  'on 0.1 its policy has tls: skip': { spec: withTls('skip'), world: on01() },
  "a credential's host starts to admit encoded slashes": {
    was: { credentials: { NPM: { fromEnv: 'KEY_A', hosts: ['npm.test'] } } },
    spec: {
      credentials: { NPM: { fromEnv: 'KEY_A', hosts: ['npm.test'] } },
      network: { allow: [{ host: 'npm.test', allowEncodedSlash: true }] },
    },
  },
})
