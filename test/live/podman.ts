import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { toml } from './toml.ts'

const SUPERVISOR = 'localhost/openshell-supervisor:lab'
/** Podman writes in these whatever its configuration says, so the lab's mount namespace has its own. */
const PRIVATE = ['/run', '/dev/shm', '/var/cache', '/var/lib', '/var/tmp']
const CGROUPS = '/sys/fs/cgroup'

/** A Podman service, as root, with its files in `dir` and its images in `storage`. No configuration of the host's applies. */
export function podman({ dir, storage, bin, run }) {
  const socket = join(dir, 'podman.sock')
  const env = {
    CONTAINERS_CONF: join(dir, 'containers.conf'),
    CONTAINERS_STORAGE_CONF: join(dir, 'storage.conf'),
    CONTAINERS_REGISTRIES_CONF: join(dir, 'registries.conf'),
    // A test that calls docker by mistake must not find the host's.
    DOCKER_HOST: `unix://${dir}/no-docker.sock`,
  }
  const serviceConf = join(dir, 'service.conf')
  const mounted = []
  async function mount(...args) {
    await run('mount', args)
    mounted.unshift(args.at(-1))
  }

  return {
    env,
    daemon: [
      'env',
      [`CONTAINERS_CONF_OVERRIDE=${serviceConf}`, 'podman', 'system', 'service', '--time', '0', `unix://${socket}`],
    ],
    removeAtOnce: ['rm', '--force', '--time', '0'],
    ping: ['--url', `unix://${socket}`, 'info'],
    // A stop uses up all of its timeout, which is 45 s by default.
    driver: () => ({
      socket_path: socket,
      image_pull_policy: 'never',
      supervisor_image: SUPERVISOR,
      stop_timeout_secs: 2,
    }),

    async prepare() {
      for (const folder of PRIVATE) await mount('-t', 'tmpfs', 'lab', folder)
      // OpenShell needs cgroups v2. A hybrid host has that hierarchy too, without the controllers that limits need.
      if (existsSync(`${CGROUPS}/unified`)) await mount('--bind', `${CGROUPS}/unified`, CGROUPS)
      const limits = readFileSync(`${CGROUPS}/cgroup.controllers`, 'utf8').includes('memory')
      // There, sandboxes run without cgroups, which only crun can do. Builds keep runc: conda-forge's crun lacks eBPF.
      writeFileSync(
        serviceConf,
        toml(limits ? {} : { containers: { cgroups: 'disabled' }, engine: { runtime: 'crun' } }),
      )

      // The gateway listens on its bridge's address, which exists only while a container runs. This is the namespace's setting.
      writeFileSync('/proc/sys/net/ipv4/ip_nonlocal_bind', '1')

      const programs = dirname((await run('which', ['podman'])).stdout)
      const containers = {
        pids_limit: 0,
        log_driver: 'k8s-file',
        http_proxy: false,
        // Podman's own are higher, and root may lack the right to raise a limit.
        default_ulimits: ['nofile=4096:4096', 'nproc=4096:4096'],
      }
      const engine = {
        runtime: 'runc',
        cgroup_manager: 'cgroupfs',
        events_logger: 'file',
        lock_type: 'file',
        helper_binaries_dir: [programs, join(programs, '../lib/podman')],
      }
      const network = { network_backend: 'netavark', network_config_dir: join(dir, 'networks') }
      writeFileSync(env.CONTAINERS_CONF, toml({ containers, engine, network }))
      writeFileSync(
        env.CONTAINERS_STORAGE_CONF,
        toml({ storage: { driver: 'overlay', graphroot: storage, runroot: '/run/containers/storage' } }),
      )
      writeFileSync(env.CONTAINERS_REGISTRIES_CONF, '')
      mkdirSync(join(dir, '.config/containers'), { recursive: true })
      writeFileSync(
        join(dir, '.config/containers/policy.json'),
        '{ "default": [{ "type": "insecureAcceptAnything" }] }',
      )

      await run('tar', ['-C', bin, '-cf', join(dir, 'supervisor.tar'), 'openshell-sandbox'])
      await run('podman', ['import', join(dir, 'supervisor.tar'), SUPERVISOR])
    },

    async close() {
      await run('podman', ['volume', 'rm', '--all'], { reject: false })
      await run('podman', ['secret', 'rm', '--all'], { reject: false })
      await run('podman', ['rmi', SUPERVISOR], { reject: false })
      for (const folder of mounted) await run('umount', ['--lazy', folder])
    },
  }
}
