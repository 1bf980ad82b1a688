// The configuration of a lab's gateway. 0.1 has mTLS, as an installed gateway does.
import { execaSync } from 'execa'
import { join } from 'node:path'
import { toml } from './toml.ts'

export const SUPERVISOR_IMAGE = 'localhost/openshell-supervisor:lab'

/** Returns '0.0' or '0.1' for a directory of OpenShell's programs. */
export const getLine = (binDirectory) =>
  /\d+\.\d+/.exec(execaSync(join(binDirectory, 'openshell'), ['--version']).stdout)[0]

/** Returns the settings of the Docker driver for one gateway. `pulls`: it may pull an image that is missing. */
export function getDockerSettings({ name, bin, socket, pulls = false }) {
  const runtime = join(bin, 'openshell-sandbox')
  return getLine(bin) === '0.0'
    ? {
        socket_path: socket,
        image_pull_policy: pulls ? 'IfNotPresent' : 'Never',
        sandbox_namespace: name,
        supervisor_bin: runtime,
      }
    : {
        socket_path: socket,
        image_pull_policy: pulls ? 'if_not_present' : 'never',
        sandbox_label: name,
        supervisor_image: SUPERVISOR_IMAGE,
        sandbox_runtime_path: runtime,
      }
}

/** The driver's table comes last, so that settings can be appended to it. */
export function renderGatewayConfig({ line, engine, name, home, port, driver }) {
  if (line === '0.1') {
    return toml({
      openshell: { version: 2 },
      'openshell.gateway': { compute_driver: engine },
      [`openshell.drivers.${engine}`]: driver,
    })
  }
  return toml({
    openshell: { version: 1 },
    'openshell.gateway': { compute_drivers: [engine], disable_tls: true },
    'openshell.gateway.auth': { allow_unauthenticated_users: true },
    'openshell.gateway.gateway_jwt': {
      signing_key_path: `${home}/jwt/signing.pem`,
      public_key_path: `${home}/jwt/public.pem`,
      kid_path: `${home}/jwt/kid`,
      gateway_id: name,
    },
    [`openshell.drivers.${engine}`]: { ...driver, grpc_endpoint: `http://host.openshell.internal:${port}` },
  })
}

/** Builds the image of 0.1's supervisor from the program in `bin`. */
export function buildSupervisorImage(engine, bin) {
  const input = [
    'FROM docker.io/library/node:26-bookworm-slim',
    'COPY openshell-supervisor /openshell-supervisor',
    'USER 65534:65534',
    'ENTRYPOINT ["/openshell-supervisor"]',
  ].join('\n')
  return engine(['build', '--tag', SUPERVISOR_IMAGE, '--file', '-', bin], { stdin: 'pipe', input })
}
