import type { ConfigEntry } from '../../agents/shared/definition.ts'
import type { Desired } from '../model/desired.ts'
import type { Configuration, ObservedState } from '../model/observed.ts'
import { isObject, valueAt } from '../model/values.ts'

/** Whether one path is the other or lies below it. */
export const pathsOverlap = (a: string[], b: string[]): boolean => a.every((key, index) => (b[index] ?? key) === key)

/** The manifest's default settings that can be added without changing a value of the file or of the spec. */
export function findMissingDefaults(
  { manifest, config: owned }: Desired,
  { privateNames }: ObservedState['capabilities'],
  config: Configuration,
): ConfigEntry[] {
  if (config.is !== 'parsed') return []
  const { defaults, privateNamesDefaults } = manifest.config ?? {}
  const isVacant = (path: string[]): boolean =>
    path.every((_, index) => {
      const value = valueAt(config.data, path.slice(0, index + 1))
      return value === undefined || (index < path.length - 1 && isObject(value))
    })
  return Object.entries({ ...defaults, ...(privateNames && privateNamesDefaults) })
    .map(([key, value]) => ({ path: key.split('.'), value }))
    .filter(({ path }) => isVacant(path) && !owned.some((entry) => pathsOverlap(entry.path, path)))
}
