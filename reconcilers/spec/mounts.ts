// What `mounts` means for a sandbox, and where a folder cannot be mounted.
import { DEFAULT_MARKER, WORKSPACE } from '../../agents/shared/layout.ts'
import type { Mount } from '../model/desired.ts'
import type { Policy } from '../model/policy.ts'
import { valueAt } from '../model/values.ts'
import type { Reference } from './references.ts'
import type { Finding, ValidSpec } from './valid-spec.ts'

/** The system's, OpenShell's and ours. A mount can lie neither in nor above them. */
const RESERVED = '/bin /dev /etc /lib /lib64 /opt/openshell /proc /run /sbin /sys /usr /var/run'.split(' ')
/** A mount can lie in these, but cannot hide them. */
const NEEDED = [WORKSPACE, '/tmp', '/var/tmp']

const holds = (folder: string, path: string): boolean => `${path}/`.startsWith(folder.replace(/\/?$/, '/'))
const overlap = (a: string, b: string): boolean => holds(a, b) || holds(b, a)

/** The host folders, as they are written. It also reads a spec that has not been validated yet. */
export function mountedIn(spec: unknown): Reference[] {
  const mounts = valueAt(spec, ['mounts'])
  return (Array.isArray(mounts) ? mounts : []).flatMap((mount, index) => {
    const value = valueAt(mount, ['from'])
    return typeof value === 'string' ? [{ path: ['mounts', `${index}`, 'from'], value }] : []
  })
}

/** The mounts' part of a sandbox's shape. */
export const shapeOfMounts = (mounts: Mount[] = []): Record<string, string> =>
  Object.fromEntries(
    mounts.map(({ from, to, writable }) => [`mount ${to}`, `${from} (${writable ? 'writable' : 'read-only'})`]),
  )

/** The spec, with a policy that admits its mounts. OpenShell closes every path that the policy does not list. */
export function admittingMounts(declared: ValidSpec): ValidSpec {
  const { mounts, policy } = declared
  if (!mounts) return declared
  const { read_only = [], read_write = [] } = policy.filesystem_policy ?? {}
  const paths: Policy['filesystem_policy'] = {
    ...policy.filesystem_policy,
    read_only: [...read_only, ...mounts.flatMap(({ to, writable }) => (writable ? [] : to))],
    read_write: [...read_write, ...mounts.flatMap(({ to, writable }) => (writable ? to : []))],
  }
  return { ...declared, policy: { ...policy, filesystem_policy: paths } }
}

export function* checkMounts({ spec, agent }: Pick<ValidSpec, 'spec' | 'agent'>): Generator<Finding> {
  const { home, marker = DEFAULT_MARKER, readablePaths = [] } = agent.manifest
  const files = Object.keys(spec.files ?? {}).map((path) => `${home}/${path}`)
  const targets = (spec.mounts ?? []).map(({ to }) => to)
  for (const [index, to] of targets.entries()) {
    const needed =
      [...RESERVED, ...readablePaths, marker].find((path) => overlap(to, path)) ??
      [...NEEDED, home].find((path) => holds(to, path))
    const other = targets.slice(0, index).find((path) => overlap(to, path))
    const file = files.find((path) => overlap(to, path))
    const why = [
      needed && `the sandbox needs ${needed} as it is`,
      // The engine makes the folders above a mount before anything runs, and as root.
      home !== WORKSPACE && holds(home, to) && `that is in the agent's home, ${home}, which root would then own`,
      other && `another folder is mounted at ${other}`,
      file && `files writes ${file}`,
    ].find(Boolean)
    if (!why) continue
    yield {
      path: ['mounts', index, 'to'],
      code: 'spec.mount',
      message: `no folder can be mounted at ${to}: ${why}`,
      next: 'Choose a folder of its own, such as /sandbox/documents or /mnt/documents.',
    }
  }
}
