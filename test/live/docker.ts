import { join } from 'node:path'
import { getDockerSettings } from './gateway-config.ts'

/** A Docker daemon with its files in `dir` and its images in `storage`. */
export function docker({ dir, storage, run }) {
  const socket = join(dir, 'docker.sock')
  const env = { DOCKER_HOST: `unix://${socket}` }
  const paths = ['--data-root', storage, '--exec-root', join(dir, 'exec'), '--pidfile', join(dir, 'docker.pid')]
  return {
    env,
    daemon: ['dockerd', [...paths, '-H', env.DOCKER_HOST]],
    removeAtOnce: ['rm', '--force'],
    ping: ['info'],
    driver: (gateway) => getDockerSettings({ socket, ...gateway }),
    close: () => run('umount', [join(dir, 'exec/netns/default')], { reject: false }),
  }
}
