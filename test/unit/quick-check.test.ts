// The quick check lets a document skip ajv, so it must take nothing that ajv refuses.
import { Ajv } from 'ajv'
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { Check } from 'typebox/schema'
import { SCHEMAS } from '../../controller/sources/specs/schemas.ts'
import { echo, host } from '../support/project.ts'

const ajv = new Ajv({ strict: false, code: { optimize: false } })

const TEXTS = ['', 'a', 'A_1', 'a b', 'a\n', '😀', '..', '/a', '30s', '1Gi', '1-2', 'https://example.com', '__proto__']
const anyValue = fc.constantFrom(...TEXTS, null, true, -1, 0, 1, 1.5, 70_000, 1e30, Infinity, NaN, [], [1], {})

/** Each schema within this one, itself included. */
const partsOf = (schema) => [
  schema,
  ...[Object.values(schema.properties ?? {}), schema.anyOf, schema.items, schema.additionalProperties]
    .flat()
    .flatMap((inner) => (typeof inner === 'object' ? partsOf(inner) : [])),
]

/** Data of the schema's shape, with a fault here and there. */
function nearly(schema) {
  const { anyOf, items, properties, required = [], additionalProperties: value } = schema
  const fitting = anyOf
    ? fc.oneof(...anyOf.map(nearly))
    : items
      ? fc.array(nearly(items), { maxLength: 2 })
      : properties
        ? withFields(properties, required)
        : typeof value === 'object'
          ? fc.dictionary(fc.constantFrom(...TEXTS), nearly(value), { maxKeys: 2 })
          : 'const' in schema
            ? fc.constant(schema.const)
            : anyValue
  return fc.oneof({ arbitrary: fitting, weight: 5 }, { arbitrary: anyValue, weight: 1 })
}

function withFields(properties, required) {
  const fields = Object.entries({ ...properties, stray: {} }).map(([key, field]) => [key, nearly(field)])
  const valueOf = Object.fromEntries(fields)
  return fc
    .subarray(Object.keys(valueOf), { maxLength: Math.min(2, fields.length) })
    .map((toggled) => Object.keys(valueOf).filter((key) => required.includes(key) !== toggled.includes(key)))
    .chain((keys) => fc.record(Object.fromEntries(keys.map((key) => [key, valueOf[key]]))))
}

test('TypeBox accepts nothing that ajv refuses, in any part of any schema', async () => {
  const parts = new Map(
    Object.values(SCHEMAS)
      .flatMap(partsOf)
      .map((part) => [JSON.stringify(part), part]),
  )
  const taken = []
  for (const part of parts.values()) {
    const samples = await fc.sample(nearly(part), { seed: 1, numRuns: 100 })
    taken.push(...samples.filter((data) => Check(part, data)).map((data) => ({ part, data })))
  }
  expect(taken.length).toBeGreaterThan(10 * parts.size)
  expect(taken.filter(({ part, data }) => !ajv.validate(part, data)).slice(0, 1)).toEqual([])
})

test('ordinary documents pass it', () => {
  const sandbox = echo('a', { env: { TZ: 'UTC' }, agentConfig: { greeting: 'hello' } }, { team: 'one' })
  expect(Check(SCHEMAS.Sandbox, sandbox)).toBe(true)
  expect(Check(SCHEMAS.Host, host({ runtime: 'local', defaults: { env: { TZ: 'UTC' } } }))).toBe(true)
})
