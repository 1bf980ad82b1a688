// New text for a YAML configuration.
import { spellingOf } from '../../reconcilers/model/verbatim.ts'
import { isObject } from '../../reconcilers/model/values.ts'
import { yamlScalar } from './scalars.ts'

/** Keys are text here, but not for the agent. A mapping that is written anew keeps its numbers and booleans by this. */
const KEYS = Symbol('how its keys were spelt')
type Spelt = { [KEYS]?: Map<string, unknown> }

export function noteKeySpelling(mapping: object, key: string, written: unknown): void {
  if (spellingOf(written) !== undefined) ((mapping as Spelt)[KEYS] ??= new Map()).set(key, written)
}

export function inheritKeySpellings(from: object, mapping: object): void {
  for (const [key, written] of (from as Spelt)[KEYS] ?? []) {
    if (!Object.hasOwn(mapping, key)) noteKeySpelling(mapping, key, written)
  }
}

const keyIn = (mapping: object, key: string, inFlow = false): string =>
  yamlScalar((mapping as Spelt)[KEYS]?.get(key) ?? key, inFlow)

/** The members of a mapping in flow style. */
export const flowMembers = (mapping: object, entries = Object.entries(mapping)): string[] =>
  entries.map(([key, value]) => `${keyIn(mapping, key, true)}: ${flow(value)}`)

export function flow(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(flow).join(', ')}]`
  return isObject(value) ? `{${flowMembers(value).join(', ')}}` : yamlScalar(value, true)
}

export const needsLines = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && Object.keys(value).length > 0

export const inline = (value: unknown): string => (typeof value === 'object' ? flow(value) : yamlScalar(value))

/** The lines of a mapping or list in block style. */
export function block(value: object, step: string, entries = Object.entries(value)): string[] {
  return entries.flatMap(([key, inner]) => {
    const lines = needsLines(inner) ? block(inner, step) : undefined
    if (Array.isArray(value)) return (lines ?? [inline(inner)]).map((line, index) => (index === 0 ? '- ' : '  ') + line)
    const head = `${keyIn(value, key)}:`
    return lines ? [head, ...lines.map((line) => step + line)] : `${head} ${inline(inner)}`
  })
}
