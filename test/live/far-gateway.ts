import { appendFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { findContainer } from '../support/stage.ts'
import { until } from '../support/until.ts'
import { SUPERVISOR_IMAGE } from './gateway-config.ts'
import { LIVE_LINE } from './lab.ts'

const GATEWAY = 'far'
const REGISTRY = '127.0.0.1:5000'
const BRIDGE = 'far0'

/** Adds to a lab a registry on loopback, and a remote gateway on a second Docker daemon, which starts with no image. */
export async function startFarGateway({ dir, run, engine, launch, end, startGateway }) {
  const at = (name) => join(dir, `far-${name}`)
  const farEngine = (args, options?) => run('docker', ['-H', `unix://${at('docker.sock')}`, ...args], options)
  let isUp = false

  async function setRegistry(state) {
    if (isUp) await end('registry')
    isUp = state !== 'down'
    if (!isUp) return
    const auth = state === 'login' ? { htpasswd: { realm: 'lab', path: at('users') } } : undefined
    const storage = { filesystem: { rootdirectory: at('registry') } }
    appendFileSync(at('users'), '')
    writeFileSync(at('registry.yml'), JSON.stringify({ version: 0.1, storage, http: { addr: REGISTRY }, auth }))
    launch('registry', 'docker-registry', ['serve', at('registry.yml')])
    await until(() => fetch(`http://${REGISTRY}/v2/`).catch(() => false))
  }

  async function addSupervisorImage() {
    if (LIVE_LINE === '0.0') return
    await engine(['save', '--output', at('supervisor.tar'), SUPERVISOR_IMAGE])
    await farEngine(['load', '--input', at('supervisor.tar')])
  }

  // Without a bridge of its own, a second daemon takes or deletes the first one's.
  await run('ip', ['link', 'add', BRIDGE, 'type', 'bridge'])
  await run('ip', ['address', 'add', '172.30.0.1/24', 'dev', BRIDGE])
  launch('far-engine', 'dockerd', [
    ...['--data-root', at('images'), '--exec-root', at('exec'), '--pidfile', at('docker.pid')],
    ...['--bridge', BRIDGE, '--iptables=false', '-H', `unix://${at('docker.sock')}`],
  ])
  await until(async () => !(await farEngine(['info'], { reject: false })).failed, 60_000)
  await setRegistry('up')
  await addSupervisorImage()
  await startGateway(GATEWAY, { remote: true, socket: at('docker.sock'), pulls: true })

  return {
    gateway: GATEWAY,
    registry: REGISTRY,
    setRegistry,
    forget: (tag) => engine(['rmi', '--no-prune', tag]),
    /** OpenShell creates a container from its image's id. */
    async imageOf(name) {
      const container = await findContainer(farEngine, name)
      const { stdout: image } = await farEngine(['inspect', '--format', '{{.Image}}', container])
      return (await farEngine(['image', 'inspect', '--format', '{{index .RepoDigests 0}}', image])).stdout
    },
    async close() {
      await end(GATEWAY)
      await setRegistry('down')
      await end('far-engine')
      await run('umount', [at('exec/netns/default')], { reject: false })
    },
  }
}
