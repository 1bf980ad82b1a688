// A Host's `overrides`: fields of single sandboxes, which win over the Sandbox's own and over the defaults.
import { getOwn, isObject, mapValues, valueAt } from '../model/values.ts'
import { withDefaults } from './defaults.ts'
import { didYouMean } from './suggest.ts'
import type { Finding } from './valid-spec.ts'

type Mapping = Record<string, unknown>

/** Merges as a Sandbox does over its defaults, and then removes each field that is `null`. Neither has been validated. */
export const withOverride = (spec: Mapping, override: Mapping): unknown => unset(withDefaults(spec, override), override)

function unset(merged: unknown, override: unknown): unknown {
  if (!isObject(merged) || !isObject(override)) return merged
  // A spread keeps what the loader has noted on a secret.
  const kept = mapValues(merged, (value, key) => unset(value, getOwn(override, key)))
  for (const key of Object.keys(override)) if (override[key] === null) delete kept[key]
  return kept
}

/** Warns of each `null` that unsets nothing, which is how a misspelt field would show. Paths start at the override. */
export function* checkUnsets(spec: unknown, override: unknown, path: string[] = []): Generator<Finding> {
  for (const [key, value] of Object.entries(isObject(override) ? override : {})) {
    const current = valueAt(spec, [key])
    yield* checkUnsets(current, value, [...path, key])
    if (value !== null || current !== undefined) continue
    yield {
      ...{ path: [...path, key], onKey: true, severity: 'warning', code: 'spec.unsets-nothing' },
      message: `${[...path, key].join('.')} is null, but the sandbox has no such field to unset`,
      next: isObject(spec) && Object.keys(spec).length > 0 ? didYouMean(key, Object.keys(spec)) : 'Remove it.',
    }
  }
}

/** `hosts` gives each Sandbox's Host. Paths start at the Host's spec. */
export function* checkOverriddenNames(
  host: string,
  overrides: Mapping,
  hosts: Map<string, string>,
): Generator<Finding> {
  for (const name of Object.keys(overrides)) {
    const at = { path: ['overrides', name], onKey: true }
    const home = hosts.get(name)
    if (home === undefined) {
      const message = `overrides names the Sandbox "${name}", which the specs do not declare`
      yield {
        ...at,
        code: 'spec.unknown-sandbox',
        message,
        next: hosts.size > 0 ? didYouMean(name, [...hosts.keys()]) : 'Remove it.',
      }
    } else if (home !== host) {
      const message = `${name} belongs to Host ${home}, so this override has no effect`
      yield { ...at, code: 'spec.unused-override', severity: 'warning', message, next: `Move it to Host ${home}.` }
    }
  }
}
