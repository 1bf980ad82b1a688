// Checks data against a schema, and puts ajv's errors into the words of someone who writes YAML.
import { createRequire } from 'node:module'
import { distance } from 'fastest-levenshtein'
import type { TSchema } from 'typebox'
import { Check } from 'typebox/schema'
import type { Ajv, AnySchemaObject as SchemaObject, ErrorObject, ValidateFunction } from 'ajv'
import { USE_A_REFERENCE } from '../../../reconcilers/spec/check-literals.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { SECRET_TITLE } from '../../../reconcilers/spec/fields/secret.ts'
import { didYouMean } from '../../../reconcilers/spec/suggest.ts'
import { isObject } from '../../../reconcilers/model/values.ts'
import { asset } from '../../util/assets.ts'
import type { Parsed } from './parse.ts'

type Path = Finding['path']

/** It is a bundle of its own, which is read only for a document that TypeBox has refused. */
const loadAjv = (): typeof import('ajv') =>
  createRequire(import.meta.url)(asset('dist', 'ajv.cjs')) as typeof import('ajv')

let ajv: Ajv | undefined
function validatorOf(schema: SchemaObject): ValidateFunction {
  ajv ??= new (loadAjv().Ajv)({
    allErrors: true,
    verbose: true,
    strict: false,
    meta: false,
    validateSchema: false,
    code: { optimize: false },
  })
  return ajv.compile(schema)
}

/** Returns the schema violations. It first coerces `parsed.data` in place: a quoted number, an unquoted text, an empty key. */
export function validate(schema: TSchema, parsed: Parsed): Finding[] {
  return Check(schema, parsed.data) ? [] : check(schema, parsed.data, [], parsed)
}

export const hasError = (findings: Finding[]): boolean => findings.some(({ severity }) => severity !== 'warning')

function check(schema: SchemaObject, data: unknown, base: Path, parsed: Parsed): Finding[] {
  const validator = validatorOf(schema)
  if (validator(data)) return []
  // The errors of all alternatives of an anyOf would be noise, so only the likeliest alternative is checked.
  const errors = (validator.errors ?? []).filter(({ schemaPath }) => !/\/(anyOf\/\d+|propertyNames)\//.test(schemaPath))
  const findings = errors.flatMap((error) => {
    const path = [...base, ...error.instancePath.split('/').slice(1).map(unescape)]
    return coerce(error, path, parsed) ? [] : explain(error, path, parsed)
  })
  const first = new Map(
    findings.toReversed().map((each) => [JSON.stringify([each.path, each.onKey && each.message]), each]),
  )
  return [...first.values()]
}

const unescape = (step: string): string => step.replaceAll('~1', '/').replaceAll('~0', '~')

function coerce({ data, parentSchema = {}, keyword }: ErrorObject, path: Path, parsed: Parsed): boolean {
  if (!['type', 'anyOf', 'const'].includes(keyword) || (typeof data === 'object' && data !== null)) return false
  const text = String(data)
  const readings =
    data === null
      ? [{}, []]
      : typeof data === 'string'
        ? [/^\d+(\.\d+)?$/.test(text) ? Number(text) : text, /^(true|false)$/.test(text) ? text === 'true' : text]
        : [parsed.spelling(path) ?? text]
  const fitting = readings.find((reading) => validatorOf(parentSchema)(reading))
  const parent = path.slice(0, -1).reduce((inner, step) => (inner as Record<string, unknown>)[step], parsed.data)
  if (fitting === undefined || path.length === 0) return false
  Object.assign(parent as object, { [String(path.at(-1))]: fitting })
  return true
}

function explain(error: ErrorObject, path: Path, parsed: Parsed): Finding[] {
  const { keyword, params, data, parentSchema: schema = {} } = error
  const field = path.join('.') || 'the document'
  const invalid = (message: string, next?: string): Finding[] => [{ path, code: 'spec.invalid', message, next }]
  const known = Object.keys((schema.properties as object | undefined) ?? {})

  if (keyword === 'additionalProperties') {
    const key = String(params.additionalProperty)
    const message = `unknown key "${key}" in ${field}`
    const isMisspelling = known.some((name) => !(name in (data as object)) && distance(name, key.toLowerCase()) <= 2)
    if (schema.extensible && !isMisspelling) {
      const next = 'It is passed on as it is. "sandkeeper reconcile --dry-run" shows whether OpenShell accepts it.'
      return [{ path: [...path, key], onKey: true, code: 'spec.unknown-key', severity: 'warning', message, next }]
    }
    return [{ path: [...path, key], onKey: true, code: 'spec.unknown-key', message, next: didYouMean(key, known) }]
  }
  if (keyword === 'propertyNames') {
    const key = String(params.propertyName)
    const message = `"${key}" in ${field} must be ${expected(error.schema as SchemaObject)}`
    return [{ path: [...path, key], onKey: true, code: 'spec.invalid', message }]
  }
  if (keyword === 'required') {
    const missing = String(params.missingProperty)
    // A misspelling of it has its own finding.
    const strays = Object.keys(data as object).filter((key) => !known.includes(key))
    if (known.length > 0 && strays.some((key) => didYouMean(key, known).includes(`"${missing}"`))) return []
    return [{ path, onKey: true, code: 'spec.missing-key', message: `${field} lacks "${missing}"`, next: 'Add it.' }]
  }
  if (schema.title === SECRET_TITLE && !isObject(data) && data !== null) {
    return [{ path, code: 'spec.literal-secret', message: `${field} holds a literal secret`, next: USE_A_REFERENCE }]
  }
  const likeliest = keyword === 'anyOf' ? likeliestOf(schema, data) : undefined
  if (likeliest) return check(likeliest, data, path, parsed)
  if (['anyOf', 'type', 'const', 'pattern'].includes(keyword)) {
    const words = alternatives(schema).flatMap((each) => (typeof each.const === 'string' ? each.const : []))
    const hint = typeof data === 'string' && words.length > 0 ? didYouMean(data, words) : ''
    const empty = data === null ? 'It is empty: give it a value, or remove it.' : undefined
    return invalid(`${field} must be ${expected(schema)}`, hint.startsWith('Did') ? hint : empty)
  }
  return invalid(`${field} ${error.message?.replace('NOT', 'not')}`)
}

const alternatives = (schema: SchemaObject): SchemaObject[] =>
  (schema.anyOf as SchemaObject[] | undefined)?.flatMap(alternatives) ?? [schema]

/** Of the alternatives of the data's own type, the one whose keys come closest to the data's. */
function likeliestOf(schema: SchemaObject, data: unknown): SchemaObject | undefined {
  const type = Array.isArray(data)
    ? 'array'
    : isObject(data)
      ? 'object'
      : Number.isInteger(data)
        ? 'integer'
        : undefined
  const score = ({ properties = {} }: SchemaObject): number => {
    const known = Object.keys(properties as object)
    const keys = isObject(data) ? Object.keys(data) : []
    const near = keys.filter((key) => known.length > 0 && didYouMean(key, known).startsWith('Did'))
    return near.length + keys.filter((key) => known.includes(key)).length
  }
  return alternatives(schema)
    .filter((each) => type !== undefined && each.type === type)
    .sort((a, b) => score(b) - score(a))[0]
}

const TYPES: Record<string, string> = {
  string: 'text',
  integer: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
}

function expected(schema: SchemaObject): string {
  if (schema.title === SECRET_TITLE) return '{ fromEnv: NAME } or { fromFile: PATH }, or have fromSops or fromCommand'
  if (schema.title) return String(schema.title)
  if (schema.anyOf) return [...new Set((schema.anyOf as SchemaObject[]).map(expected))].join(' or ')
  return 'const' in schema ? JSON.stringify(schema.const) : (TYPES[String(schema.type)] ?? 'valid')
}
