// Host folders in a container. They are real mounts, in a namespace of each command's own, so none shows on the host.
import { existsSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { PRECONDITION, refuse } from './errors.js'

/** The bind mounts that a create asks of the gateway's driver. Refuses them as the gateway would. */
export function admitMounts({ settings, modern, flag }) {
  const { driver } = settings
  const config = JSON.parse(flag('--driver-config-json') ?? '{}')
  const binds = (config[driver]?.mounts ?? []).filter(({ type }) => type === 'bind')
  for (const { source, target } of binds) {
    if (!settings.enable_bind_mounts)
      refuse(PRECONDITION, `${driver} bind mounts require enable_bind_mounts = true in [openshell.drivers.${driver}]`)
    if (modern && settings.resource_admission !== false)
      refuse(PRECONDITION, 'host bind or image mount cannot be attached while resource admission is enabled')
    if (target === '/') refuse(PRECONDITION, 'mount target must not be the container root')
    if (!existsSync(source)) refuse(PRECONDITION, `bind source path does not exist: ${source}`)
  }
  return binds
}

export function makeMountPoints(root, mounts) {
  for (const { target } of mounts) mkdirSync(join(root, target), { recursive: true })
}

const MOUNT_AND_RUN =
  'while [ "$1" != -- ]; do mount --no-mtab --bind -o "$1" "$2" "$3" || exit; shift 3; done; shift; exec "$@"'

/** A command that sees the mounts of this sandbox's container. */
export function withMounts(state, id, command) {
  const mounts = (state.read(`containers/${id}`)?.mounts ?? []).flatMap(({ source, target, read_only = true }) => [
    read_only ? 'ro' : 'rw',
    source,
    join(state.rootOf(id), target),
  ])
  return mounts.length > 0
    ? ['unshare', '--mount', 'sh', '-c', MOUNT_AND_RUN, 'sh', ...mounts, '--', ...command]
    : command
}
