// Builds the layer of a spec's packages. The real script runs with real pip and npm, and a folder stands for the image's files.
import { spawnSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { mkdirSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'

/** Its package source is the folder $DEBS, where each package is one program. */
const APT_GET = `#!/bin/sh
[ "$1" = install ] || exit 0
while [ "$1" != -- ]; do shift; done
shift
for name; do
  cp "$DEBS/$name" "$(dirname "$0")" 2>/dev/null || { echo "E: Unable to locate package $name" >&2; exit 100; }
done
`

/** The commands of a Dockerfile that are given as JSON. */
export const commandsIn = (text) => [...text.matchAll(/^RUN (\[.*\])$/gm)].map(([, json]) => JSON.parse(json))

/** Gives the layer's folder, or undefined if a command fails. `packageSources` are the variables of the base image. */
export function buildLayer({ state, settings }, context, commands) {
  const root = state.path('layers', randomUUID())
  mkdirSync(join(root, 'usr/bin'), { recursive: true })
  writeFileSync(join(root, 'usr/bin/apt-get'), APT_GET, { mode: 0o755 })
  const env = {
    PATH: `${settings.path}:${process.env.PATH}`,
    HOME: root,
    SANDKEEPER_GUEST_ROOT: root,
    DEBS: join(root, 'no-packages'),
    PIP_CONFIG_FILE: '/dev/null',
    PIP_NO_INDEX: '1',
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
    ...settings.packageSources,
  }
  const works = (program, ...args) => spawnSync(program, args, { env, stdio: 'inherit' }).status === 0
  // The image's own python3, so that nothing is written to the host's.
  const isBuilt =
    works('python3', '-m', 'venv', '--without-pip', join(root, 'usr/local')) &&
    commands.every(([shell, script, ...args]) => works(shell, join(context, basename(script)), ...args))
  return isBuilt ? root : undefined
}
