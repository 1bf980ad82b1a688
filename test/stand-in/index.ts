import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { copyFileSync, globSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { execa } from 'execa'
import { createDependencies } from '../../controller/wiring.ts'
import { VENDOR_HOSTS, vendorCertificate } from '../mocks/vendors.ts'
import { BASE, RANGES } from '../support/project.ts'
import { startProxy } from './proxy.ts'
import { records } from './records.js'
import { confined, imageFile, procFile, signal, stateIn, worldOf } from './state.js'

/** A folder with the `hermes` program, for the tests that need the real agent. */
export const HERMES_BIN = process.env.SANDKEEPER_TEST_HERMES

/** The stand-in runs that program whatever the image is, so a spec must name its release, unless it is the default one. */
const HERMES_IMAGE =
  HERMES_BIN && globSync('../lib/*/site-packages/hermes_agent-0.19.0.dist-info', { cwd: HERMES_BIN }).length > 0
    ? { version: '0.19.0' }
    : undefined

export const VERSIONS = { '0.0': '0.0.112-dev.7+g2f7fb6559', '0.1': '0.1.15' }

/** The line of OpenShell that a stand-in is of, unless its test names a version. */
export const LINE = process.env.SANDKEEPER_TEST_OPENSHELL ?? '0.0'

const RUN_FOLDERS = ['/run/sandkeeper', '/run/sandkeeper-agent', '/run/nemoclaw']

/** Puts stand-ins for openshell, ssh and a container engine on a PATH of their own. docs/testing.md lists the settings. */
export async function startStandIn({ version = VERSIONS[LINE], driver = 'docker', agentPath = '' } = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'sk-stand-in-'))
  const state = stateIn(dir)
  mkdirSync(join(dir, 'bin'))
  for (const [program, script] of [
    ['openshell', 'openshell.js'],
    [driver, 'engine.js'],
  ]) {
    const launcher = `#!/bin/sh\nexec '${process.execPath}' '${resolve('test/stand-in', script)}' "$@"\n`
    writeFileSync(join(dir, 'bin', program), launcher, { mode: 0o755 })
  }
  copyFileSync('test/stand-in/ssh.sh', join(dir, 'bin/ssh'))

  const tls = {}
  const proxy = await startProxy(state, tls)
  const { configure } = state
  configure({
    version,
    driver,
    gateways: ['lab', 'other'],
    selected: 'lab',
    since: Date.now() - 3_600_000,
    proxyPort: proxy.port,
    relay: resolve('dist/relay.cjs'),
    path: [resolve('dist/agents/echo'), agentPath, dirname(process.execPath), HERMES_BIN, '/usr/bin', '/bin']
      .filter(Boolean)
      .join(':'),
  })
  const addImage = (tag, bin?, folders = RUN_FOLDERS) =>
    state.write(imageFile(tag), { id: `sha256:${randomUUID()}`, tag, bin, folders })
  addImage('plain:1')
  addImage('bare:1', undefined, [])

  const env = { PATH: `${dir}/bin:${process.env.PATH}`, STAND_IN: dir }
  const run = (file, args, options = {}) => execa(file, args, { env, stdin: 'ignore', ...options })
  const file = (name, gateway = 'lab') => `gateways/${gateway}/default/sandboxes/${name}`
  const idOf = (name) => state.read(file(name)).id
  const proc = (pid, name) => `${procFile(pid, name).join(' ')} `
  const { modern } = worldOf(state)
  const enter = (name, ...phase) => records(worldOf(state, 'lab')).enter(state.read(file(name)), ...phase)

  return {
    line: modern ? '0.1' : '0.0',
    /** Whether the engine's root can do in a container what the sandbox's user cannot. */
    root: !modern,
    env,
    run,
    state,
    configure,
    addImage,
    /** Puts a sandbox in a phase, with a reason and a message, as if it had got there by itself. */
    enter,
    async routeVendors(_name, port) {
      Object.assign(tls, await vendorCertificate(dir))
      configure({ ca: tls.ca })
      for (const host of VENDOR_HOSTS) proxy.routes[host] = port
    },
    async startAsRoot(name, script) {
      const { path } = state.read('settings.json')
      const inside = {
        PATH: path,
        R: state.rootOf(idOf(name)),
        HOME: dir,
        STAND_IN_SANDBOX: idOf(name),
        HTTPS_PROXY: `http://127.0.0.1:${proxy.port}`,
      }
      const [program, ...args] = confined({ modern }, ['sh', '-c', script])
      spawn(program, args, { env: inside, stdio: 'ignore', detached: true }).unref()
    },
    restartGateway: () => state.all('containers').forEach(({ sandboxId }) => state.endProcesses(sandboxId)),
    restartEngine() {
      for (const { name } of state.all('containers').filter((each) => each.state === 'running'))
        enter(name, 'Error', 'ContainerRuntimeRestart', 'Container terminated by signal (exit code 143)')
    },
    /** As when a gateway is set up anew on an empty database: its records are gone, and their containers stay. */
    resetGateway(gateway = 'lab') {
      state.remove(`gateways/${gateway}`)
      // The gateway prints its times in whole seconds, and a real one takes longer than that to set up.
      state.write(`gateways/${gateway}/since`, Date.now() + 2000)
    },
    addRemoteGateway: (name) => configure({ remote: name }),
    /** A sandbox without our label, whose echo agent serves `port`. The stand-in's tunnels find it by a launch record. */
    async handMade(name, port, gateway = 'lab') {
      await run('openshell', ['-g', gateway, 'sandbox', 'create', '--name', name, '--from', 'plain:1'])
      const runtime = createDependencies(dir, env).runtime({ runtime: 'openshell', gateway, workspace: 'default' })
      const marker = { path: '/run/sandkeeper/api-port', range: [port, port], port }
      const templates = { ECHO_PORT: '{{port}}', ECHO_NAME: name }
      const environment = { home: '/sandbox/.echo', name, templates, literal: {}, unset: [], aliases: {} }
      const probe = { name: 'api', health: '/health' }
      const credentials = { variables: [], salt: '' }
      const command = ['sandkeeper-echo.cjs']
      await runtime.guest(name, 'marker.publish', marker)
      await runtime.guest(name, 'launch', {
        ...probe,
        command,
        environment,
        marker,
        port,
        digest: '',
        providers: '',
        credentials,
      })
      await runtime.guest(name, 'await', { ...probe, startupMs: 60_000 })
    },
    images: { hermes: HERMES_IMAGE },
    portRanges: RANGES,
    echoPort: BASE,
    hermesPorts: { api: BASE + 20, dashboard: BASE + 40 },
    record: (name, gateway?) => state.read(file(name, gateway)),
    edit: (name, fields) => state.write(file(name), { ...state.read(file(name)), ...fields }),
    calls: () =>
      readFileSync(state.path('calls.log'), 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    /** Calls that contain `on` fail with `error` (`after` doing their work), print `stdout`, or `hang`. Gives the cure. */
    inject(fault) {
      const id = randomUUID()
      state.write(`faults/${id}`, { id, ...fault })
      return () => state.remove(`faults/${id}`)
    },
    asRoot: (name, script) => run('sh', ['-c', `R='${state.rootOf(idOf(name))}'; ${script}`]),
    holds: async (name, text) =>
      !(await run('grep', ['-rqF', '-D', 'skip', text, state.rootOf(idOf(name))], { reject: false })).failed ||
      state.pidsOf(idOf(name)).some((pid) => proc(pid, 'environ').includes(text)),
    processes: async (name, words) =>
      state.pidsOf(idOf(name)).flatMap((pid) => (proc(pid, 'cmdline').includes(words) ? { pid: Number(pid) } : [])),
    async close() {
      state.names('roots').forEach(state.removeContainer)
      for (const { pid } of state.all('services'))
        if (proc(pid, 'cmdline').includes('forward service')) signal(pid, 'SIGKILL')
      await proxy.close()
      rmSync(dir, { recursive: true, force: true })
    },
  }
}
