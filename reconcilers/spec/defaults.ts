import { type TSchema, Type } from 'typebox'
import { isObject, mapValues, getOwn, valueAt } from '../model/values.ts'
import { SandboxSpec } from './schema.ts'
import type { Finding } from './valid-spec.ts'

type Mapping = Record<string, unknown>

/** The fields in which the rest belongs to the `provider`, its key above all. */
const SERVICES = ['inference', 'webSearch']

/** A Sandbox's spec, completed by its Host's defaults. Neither has been validated. */
export function withDefaults(defaults: Mapping, given: unknown): unknown {
  if (!isObject(given)) return given ?? defaults
  const [inherited, own] = [{ ...defaults }, { ...given }]
  for (const field of SERVICES) {
    const [theirs, mine] = [inherited[field], own[field]]
    if (field === 'webSearch' && isObject(theirs) && turnsOff(mine)) {
      for (const each of [inherited, own]) delete each[field]
      continue
    }
    if (!isObject(theirs) || !isObject(mine)) continue
    const kept = (from: Mapping): Mapping =>
      Object.fromEntries(Object.entries(from).filter(([key]) => !unsets(mine, key, theirs)))
    inherited[field] = hasOtherProvider(theirs, mine) ? {} : kept(withoutFallbackKeys(theirs, mine))
    own[field] = kept(mine)
  }
  return merged(inherited, own, SandboxSpec)
}

const turnsOff = (mine: unknown): boolean =>
  mine === null || (isObject(mine) && mine.provider === null && Object.values(mine).every((each) => each === null))

const hasOtherProvider = (theirs: Mapping, mine: Mapping): boolean =>
  mine.provider !== undefined && (mine.provider ?? undefined) !== theirs.provider

/** `null` unsets a key that the field can do without. */
const unsets = (mine: Mapping, key: string, theirs: Mapping): boolean =>
  getOwn(mine, key) === null && key !== 'model' && (key !== 'baseUrl' || Boolean(mine.provider ?? theirs.provider))

const urlOf = ({ baseUrl }: Mapping): string => (typeof baseUrl === 'string' ? baseUrl.replace(/\/+$/, '') : '')

const hasOtherUrl = (theirs: Mapping, mine: Mapping): boolean =>
  Boolean(theirs.provider ?? theirs.baseUrl) &&
  (urlOf(mine) !== '' || unsets(mine, 'baseUrl', theirs)) &&
  urlOf(mine) !== urlOf(theirs)

/** A fallback that names no provider and no URL has the first model's. Its key is for the Host's URL, and goes to no other. */
function withoutFallbackKeys(theirs: Mapping, mine: Mapping): Mapping {
  if (!Array.isArray(theirs.fallback) || !hasOtherUrl(theirs, mine)) return theirs
  const fallback = theirs.fallback.map((entry: unknown) => {
    if (!isObject(entry) || !entry.apiKey || (entry.provider ?? entry.baseUrl)) return entry
    const { apiKey, ...keyless } = entry
    return keyless
  })
  return { ...theirs, fallback }
}

/** Mappings merge key by key. A list, a secret, or any other value that has several forms is taken whole. */
function merged(defaults: unknown, given: unknown, schema: TSchema): unknown {
  if (!isObject(defaults) || !isObject(given) || 'anyOf' in schema) return given ?? defaults
  const { properties, additionalProperties } = schema as {
    properties?: Record<string, TSchema>
    additionalProperties?: TSchema | false
  }
  const schemaOf = (key: string): TSchema => getOwn(properties, key) ?? (additionalProperties || Type.Unknown())
  const own = mapValues(given, (value, key) =>
    getOwn(defaults, key) === undefined ? value : merged(defaults[key], value, schemaOf(key)),
  )
  return { ...defaults, ...own }
}

/** Warns where a Host's default key goes to a URL that the Sandbox chose. `given` is the Sandbox's own spec. */
export function checkDefaultKey(defaults: unknown, given: unknown): Finding[] {
  const [theirs, mine] = [defaults, given].map((spec) => valueAt(spec, ['inference']))
  if (!isObject(theirs) || !isObject(mine) || hasOtherProvider(theirs, mine)) return []
  if (!theirs.apiKey || mine.apiKey !== undefined || !hasOtherUrl(theirs, mine)) return []
  return [
    {
      path: urlOf(mine) ? ['inference', 'baseUrl'] : ['inference'],
      severity: 'warning',
      code: 'spec.default-key',
      message: "the Host's default apiKey is sent to a baseUrl that is not the Host's",
      next: 'Set apiKey here: to the key for this URL, or to null for none.',
    },
  ]
}
