// OpenShell's snap confines its CLI: it has a private /tmp, and cannot read dot directories or paths outside the home.
import { existsSync, realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { basename, delimiter, join, resolve } from 'node:path'

/** The snap's $SNAP_USER_COMMON, which its CLI can read and write. Undefined unless `openshell` on PATH is the snap's. */
export function findSnapDirectory(env: NodeJS.ProcessEnv): string | undefined {
  const program = (env.PATH ?? '')
    .split(delimiter)
    .map((directory) => resolve(directory, 'openshell'))
    .find(existsSync)
  // snapd installs each command as a symbolic link to the `snap` launcher.
  const isSnap = program !== undefined && basename(realpathSync(program)) === 'snap'
  return isSnap ? join(env.HOME ?? homedir(), 'snap/openshell/common') : undefined
}
