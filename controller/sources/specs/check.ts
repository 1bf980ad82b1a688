import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { Documents, type Kind } from '../../../reconcilers/spec/schema.ts'
import { didYouMean } from '../../../reconcilers/spec/suggest.ts'
import { valueAt } from '../../../reconcilers/model/values.ts'
import { type Parsed, textOf } from './parse.ts'
import { type SchemaName, SCHEMAS } from './schemas.ts'
import { validate } from './validate.ts'

/** The document's schema violations. */
export const check = (name: SchemaName, parsed: Parsed): Finding[] => validate(SCHEMAS[name], parsed)

export function checkDocument(parsed: Parsed): Finding[] {
  const kind = valueAt(parsed.data, ['kind'])
  if (typeof kind === 'string' && Object.hasOwn(Documents, kind)) return check(kind as Kind, parsed)
  const message = kind === undefined ? 'the document lacks "kind"' : `unknown kind "${textOf(kind)}"`
  return [{ path: ['kind'], code: 'spec.invalid', message, next: didYouMean(textOf(kind), Object.keys(Documents)) }]
}
