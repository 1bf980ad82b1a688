// A spec is YAML 1.2, and an agent reads YAML 1.1 or JSON. This settles what each unquoted value of `agentConfig` becomes.
import type { Manifest } from '../../../agents/shared/manifest.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import type { SandboxSpec } from '../../../reconcilers/spec/schema.ts'
import { spellingOf, verbatim } from '../../../reconcilers/model/verbatim.ts'
import { isObject, mapValues } from '../../../reconcilers/model/values.ts'
import { jsonScalar, readNumber, readYaml11, yamlScalar } from '../../config/scalars.ts'
import type { Parsed } from './parse.ts'

type Format = NonNullable<Manifest['config']>['format']

interface Reading {
  /** As the agent will read it. */
  value: unknown
  /** How it goes into the file, where that is not the usual way. */
  spelling?: string
  /** Why its author may mean something else. */
  doubt?: string
  isRefused?: boolean
}

export function readAgentConfig(
  { agentConfig }: SandboxSpec,
  parsed: Parsed,
  format: Format | undefined,
  findings: Finding[],
): { values: Record<string, unknown>; written: unknown } | undefined {
  if (!agentConfig || !format) return undefined
  const read = (data: unknown, path: string[]): [value: unknown, written: unknown] => {
    if (Array.isArray(data)) {
      const items = data.map((item, index) => read(item, [...path, `${index}`]))
      return [items.map(([value]) => value), items.map(([, written]) => written)]
    }
    if (isObject(data)) {
      const members = mapValues(data, (inner, key) => read(inner, [...path, key]))
      return [mapValues(members, ([value]) => value), mapValues(members, ([, written]) => written)]
    }
    const { value, spelling, doubt, isRefused } = readScalar(data, parsed.spelling(['spec', ...path]), format)
    if (doubt) {
      const next = 'Quote the value if it is text. Otherwise write it as the agent should read it.'
      const message = `${path.join('.')} ${doubt}`
      findings.push({ path, code: 'spec.ambiguous', message, next, severity: isRefused ? undefined : 'warning' })
    }
    const usual = format === 'yaml' ? yamlScalar(value) : jsonScalar(value)
    return [value, spelling === undefined || spelling === usual ? value : verbatim(spelling)]
  }
  const [values, written] = read(agentConfig, ['agentConfig'])
  return { values: values as Record<string, unknown>, written }
}

function readScalar(data: unknown, source: string | undefined, format: Format): Reading {
  if (source === undefined) return { value: data }
  if (typeof data === 'number') return format === 'yaml' ? numberForYaml(data, source) : numberForJson(data, source)
  const theirs = format === 'yaml' && typeof data === 'string' ? readYaml11(source) : undefined
  const other = typeof theirs === 'boolean' ? theirs : typeof theirs === 'number' ? 'a number' : undefined
  if (other === undefined) return { value: data }
  return { value: data, doubt: `reaches the agent as text, though unquoted in its own file it would be ${other}` }
}

const LEADING_ZERO = /^[-+]?0\d+$/
/** As in version 1.10. */
const TRAILING_ZERO = /^\d+\.\d+0$/
const LOST_ZERO = 'is a number, so the agent does not see its last zero'

function numberForYaml(data: number, source: string): Reading {
  const value = readYaml11(source)
  const asWritten = { value, spelling: source }
  if (LEADING_ZERO.test(source)) {
    if (value === source) return { value, doubt: 'starts with 0, and the agent reads it as text' }
    return { ...asWritten, doubt: 'starts with 0, and the agent reads it as an octal number' }
  }
  if (value !== source) return { ...asWritten, doubt: TRAILING_ZERO.test(source) ? LOST_ZERO : undefined }
  if (!Number.isFinite(data))
    return { value: source, doubt: 'is too large for a number, and reaches the agent as text' }
  const doubt = 'reaches the agent as a number, though unquoted in its own file it would be text'
  return { value: data, doubt: /e/i.test(source) ? doubt : undefined }
}

function numberForJson(data: number, source: string): Reading {
  if (!Number.isFinite(data)) return { value: null, doubt: 'is not a number that JSON can hold', isRefused: true }
  const isJson = /^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i.test(source)
  const exact = readNumber(source)
  const reading = { value: /^[-+]?\d+$/.test(source) ? exact : data, spelling: isJson ? source : undefined }
  if (LEADING_ZERO.test(source)) return { ...reading, doubt: 'starts with 0, which a number in JSON cannot keep' }
  if (spellingOf(reading.value)) return { ...reading, doubt: 'has more digits than an agent in JavaScript reads' }
  return { ...reading, doubt: TRAILING_ZERO.test(source) ? LOST_ZERO : undefined }
}
