import { type Desired, type Target, releasedAs } from '../model/desired.ts'
import { ifPresent } from '../model/observation.ts'
import { digestOf, mapValues, getOwn, weakMemoize } from '../model/values.ts'
import type { ObservedState } from '../model/observed.ts'

/** A digest of the settings that a process reads at launch. Changing what it covers restarts every agent. */
export const launchDigest = ({ desired }: Target, view: ObservedState, process: string): string =>
  `${settingsDigests(desired)[process]}-${(desired.serverKey?.digest ?? view.secrets.generatedKey)?.slice(0, 16)}`

const settingsDigests = weakMemoize((desired: Desired): Record<string, string> => {
  const { manifest, env, unset, aliases, config } = desired
  const shared = digestOf({
    env,
    unset,
    aliases,
    config,
    secrets: mapValues(desired.secretEnv, ({ digest }) => digest),
    credentials: desired.credentials.map(({ provider, secret }) => [provider, secret.digest]),
    files: mapValues(desired.files, ({ sha256 }) => sha256),
  })
  // What a release of sandkeeper changes in a built-in agent's launch waits for the next launch.
  return mapValues(manifest.processes, ({ command, env: variables }, name) =>
    digestOf([
      shared,
      ...(getOwn(releasedAs(desired)?.launches, name) ?? [command, { ...manifest.env, ...variables }]),
    ]),
  )
})

/** Whether a process is healthy, on its allocated port, and running with the target's settings. */
export function isServing(target: Target, view: ObservedState, process: string): boolean {
  const running = ifPresent(view.inside)?.processes[process]
  return (
    running?.health === 'ok' &&
    running.port === target.ports[process] &&
    running.digest === launchDigest(target, view, process)
  )
}

/** `api` first, since the others may need it. */
export const processesOf = ({ ports }: Target): [name: string, port: number][] =>
  Object.entries(ports).sort(([a], [b]) => Number(b === 'api') - Number(a === 'api'))
