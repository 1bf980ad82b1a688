// Where the inside of a sandbox differs from what its spec owns.
import type { ConfigEntry } from '../../agents/shared/definition.ts'
import type { Desired } from '../model/desired.ts'
import { ifPresent } from '../model/observation.ts'
import { getOwn, weakMemoize, same, unique, valueAt } from '../model/values.ts'
import type { GuestState, ObservedState } from '../model/observed.ts'

export function configDrift({ config }: Desired, inside: GuestState): ConfigEntry[] {
  const data = inside.config.is === 'parsed' ? inside.config.data : undefined
  return config.filter(({ path, value }) => !same(valueAt(data, path), value))
}

export function fileDrift({ files }: Desired, inside: GuestState): string[] {
  return Object.entries(files).flatMap(([path, { sha256, executable }]) => {
    const found = getOwn(inside.files, path)
    return found?.is === 'file' && found.sha256 === sha256 && found.executable === executable ? [] : [path]
  })
}

/** The variables that the agent's dotenv file must leave alone. */
export const guardedVariables = weakMemoize(({ manifest, env, secretEnv, unset, credentials }: Desired): string[] => {
  const templates = [manifest.env, ...Object.values(manifest.processes).map((process) => process.env)]
  const set = [...templates, env, secretEnv].flatMap((variables) => Object.keys(variables ?? {}))
  return unique([...set, ...unset, ...credentials.map(({ variable }) => variable)])
})

export function overriddenVariables(desired: Desired, { overridden }: GuestState): string[] {
  return guardedVariables(desired).filter((name) => overridden.includes(name))
}

/** Credentials of the spec that a new exec, or the running agent, has no placeholder for. */
export function lostPlaceholders(
  { credentials }: Desired,
  view: ObservedState,
): { inExec: string[]; inAgent: string[] } {
  const inside = view.capabilities.isolates && !view.record.settling ? ifPresent(view.inside) : undefined
  const lacking = (placeholders: string[] | undefined): string[] =>
    credentials.map(({ variable }) => variable).filter((variable) => placeholders?.includes(variable) === false)
  return { inExec: lacking(inside?.placeholders), inAgent: lacking(inside?.processes.api?.placeholders) }
}

/** The folders that prevent a launch. The marker's folder does not if root is available or the marker is valid. */
export function unusableFolders({ inside, root }: ObservedState): NonNullable<GuestState['unusable']> {
  const { unusable = [], marker } = ifPresent(inside) ?? {}
  return unusable.filter((folder) => !folder.marker || !(root || marker?.is === 'valid'))
}

/** Whether the sandbox was inspected, and nothing in it prevents a launch. */
export function isUsable(view: ObservedState): boolean {
  const { inside } = view
  if (inside.is !== 'present' || unusableFolders(view).length > 0) return false
  const { privileged, marker, missingPrograms, historyRefused, misowned } = inside.value
  return !privileged && marker.is !== 'refused' && missingPrograms.length === 0 && !historyRefused && !misowned
}

/** Whether a sandbox that could not be read when the plan was made holds what the last working spec left in it. */
export function isAsAssumed(view: ObservedState, desired: Desired, shielded = false): boolean {
  if (view.inside.is !== 'present' || !isUsable(view)) return false
  const inside = view.inside.value
  const worked = view.revisions.applied ?? desired
  const drift = [configDrift(worked, inside), fileDrift(worked, inside), overriddenVariables(desired, inside)]
  return drift.every(({ length }) => length === 0) && inside.shield === (shielded ? 'on' : undefined)
}
