import {
  appendFileSync,
  closeSync,
  cpSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { execa } from 'execa'
import { until } from '../support/until.ts'
import { docker } from './docker.ts'
import { buildSupervisorImage, getLine, renderGatewayConfig } from './gateway-config.ts'
import { addBases, dropStaleImages, forgetAgentImages } from './images.ts'
import { podman } from './podman.ts'
import { startVendors } from './vendors.ts'

export const ENGINE = process.env.SANDKEEPER_LIVE_ENGINE || 'docker'
/** The line of the OpenShell under test. */
export const LIVE_LINE = getLine(process.env.SANDKEEPER_LIVE_BIN)
export const PROVIDERS_V2 = process.env.SANDKEEPER_LIVE_PROVIDERS_V2 === 'true'

/** A container engine and OpenShell gateways of our own, in the namespaces that run.sh made. */
export async function startLab() {
  const { SANDKEEPER_LIVE_BIN: bin, SANDKEEPER_LIVE_CACHE: cache, SANDKEEPER_LIVE_NAMESPACE } = process.env
  if (!SANDKEEPER_LIVE_NAMESPACE) throw new Error('Run the live tests with: npm run test:live')

  const dir = mkdtempSync(join(tmpdir(), 'sk-lab-'))
  const env = {
    PATH: `${bin}:${process.env.PATH}`,
    HOME: dir,
    XDG_CONFIG_HOME: join(dir, 'config'),
    XDG_STATE_HOME: join(dir, 'state'),
    OPENSHELL_TELEMETRY_ENABLED: 'false',
  }
  const run = (file, args, options = {}) => execa(file, args, { env, stdin: 'ignore', ...options })
  const succeeds = async (file, args) => !(await run(file, args, { reject: false })).failed
  const engine = (args, options?) => run(ENGINE, args, options)
  const storage = join(cache, ENGINE)
  const setup = { docker, podman }[ENGINE]({ dir, storage, bin, run })
  Object.assign(env, setup.env)
  const daemons = new Map()
  const gateways = new Map()

  function launch(name, file, args, extraEnv = {}) {
    const log = openSync(join(dir, `${name}.log`), 'a')
    const child = spawn(file, args, { env: { ...env, ...extraEnv }, stdio: ['ignore', log, log] })
    closeSync(log)
    daemons.set(name, { child, exited: once(child, 'exit') })
  }

  async function end(name, signal = 'SIGTERM') {
    daemons.get(name).child.kill(signal)
    await daemons.get(name).exited
    daemons.delete(name)
  }

  async function startEngine() {
    launch('engine', ...setup.daemon)
    await until(() => succeeds(ENGINE, setup.ping), 60_000)
  }

  async function removeContainers() {
    const { stdout } = await engine(['ps', '-aq'])
    if (stdout) await engine([...setup.removeAtOnce, ...stdout.split('\n')])
  }

  /** `options` count at a gateway's first start: `remote`, `bin` for another OpenShell, and Docker's `socket` and `pulls`. */
  async function startGateway(name, options = {}) {
    const isNew = !gateways.has(name)
    if (isNew) gateways.set(name, { port: 17670 + gateways.size, bin, ...options })
    const { port, remote, ...gateway } = gateways.get(name)
    const [cli, server] = ['openshell', 'openshell-gateway'].map((program) => join(gateway.bin, program))
    const home = join(dir, name)
    const line = getLine(gateway.bin)
    const tls = line === '0.1' ? { OPENSHELL_LOCAL_TLS_DIR: home } : {}
    const endpoint = `${line === '0.1' ? 'https' : 'http'}://127.0.0.1:${port}`
    if (isNew) {
      mkdirSync(home)
      const names = ['--server-san', '127.0.0.1', '--server-san', 'host.openshell.internal']
      await run(server, ['generate-certs', '--output-dir', home, ...names])
      const driver = setup.driver({ name, ...gateway })
      writeFileSync(join(home, 'gateway.toml'), renderGatewayConfig({ line, engine: ENGINE, name, home, port, driver }))
    }
    const database = `sqlite:${home}/gateway.db?mode=rwc`
    launch(name, server, ['--config', `${home}/gateway.toml`, '--port', `${port}`, '--db-url', database], tls)
    if (isNew) {
      const registration = remote ? ['--remote', 'nobody@127.0.0.1'] : ['--local']
      // `gateway add` looks for a remote gateway's client certificate only where the CLI keeps it.
      if (remote && line === '0.1') {
        const mtls = join(env.XDG_CONFIG_HOME, 'openshell/gateways', name, 'mtls')
        cpSync(join(home, 'client'), mtls, { recursive: true })
        cpSync(join(home, 'ca.crt'), join(mtls, 'ca.crt'))
      }
      await run(cli, ['gateway', 'add', endpoint, ...registration, '--name', name], { env: { ...env, ...tls } })
    }
    await until(() => succeeds(cli, ['-g', name, 'sandbox', 'list']), 60_000)
    const setting = ['--global', '--key', 'providers_v2_enabled', '--value', 'true', '--yes']
    if (PROVIDERS_V2) await run('openshell', ['-g', name, 'settings', 'set', ...setting])
  }

  /** Sets a gateway up anew at the same address, with an empty database. Its containers remain. */
  async function resetGateway(name) {
    await end(name, 'SIGKILL')
    for (const suffix of ['', '-wal', '-shm']) rmSync(join(dir, name, `gateway.db${suffix}`), { force: true })
    await startGateway(name)
  }

  /** Restarts a gateway with more settings for its driver, whose table is the last of its file. */
  async function configureDriver(name, settings) {
    await end(name)
    appendFileSync(join(dir, name, 'gateway.toml'), `\n${settings}\n`)
    await startGateway(name)
  }

  async function close() {
    for (const name of gateways.keys()) if (daemons.has(name)) await end(name)
    if (daemons.has('engine')) await removeContainers().finally(() => end('engine'))
    await setup.close()
    await vendors.close()
    rmSync(dir, { recursive: true, force: true })
  }

  const vendors = await startVendors(dir, cache)
  try {
    dropStaleImages(storage, cache, vendors.ca)
    await setup.prepare?.()
    await startEngine()
    await removeContainers()
    await addBases(engine, cache, vendors.ca)
    await forgetAgentImages(engine)
    if (LIVE_LINE === '0.1') await buildSupervisorImage(engine, bin)
    await startGateway('lab')
  } catch (error) {
    for (const name of daemons.keys()) console.error(readFileSync(join(dir, `${name}.log`), 'utf8').slice(-2000))
    await close()
    throw error
  }
  const routeVendors = (_name, port) => vendors.route(port)
  return {
    dir,
    bin,
    env,
    run,
    engine,
    routeVendors,
    launch,
    startGateway,
    resetGateway,
    configureDriver,
    startEngine,
    end,
    close,
  }
}
