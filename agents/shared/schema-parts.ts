// Pieces of the JSON Schema. `title` says in words what a pattern wants; error messages quote it.
import {
  type TObjectOptions,
  type Static,
  type TObject,
  type TPartial,
  type TProperties,
  type TSchema,
  type TString,
  type TUnsafe,
  Type,
} from 'typebox'

export const closed = <T extends TProperties>(properties: T, options: TObjectOptions = {}): TObject<T> =>
  Type.Object(properties, { ...options, additionalProperties: false })

type TitledString = TString & { pattern: string; title: string }

export const text = (pattern: string, title: string, description?: string): TitledString =>
  Type.String({ pattern, title, ...(description && { description }) }) as TitledString

export const mapOf = <T extends TSchema>(
  key: TSchema,
  value: T,
  options: { title?: string; description?: string; required?: string[] } = {},
): TUnsafe<Record<string, Static<T>>> =>
  Type.Unsafe({ ...options, type: 'object', propertyNames: key, additionalProperties: value })

export const oneOf = <const T extends string>(...values: T[]): TUnsafe<T> =>
  Type.Unsafe<T>(Type.Union(values.map((value) => Type.Literal(value))))

export const variableName = text('^[A-Za-z_][A-Za-z0-9_]*$', 'a variable name of letters, digits and "_"')
export const duration = text('^[0-9]+(ms|s|m|h|d)$', 'a duration such as 30s, 5m or 6h')
export const portRange = text('^[0-9]{1,5}-[0-9]{1,5}$', 'a range of ports such as 8642-8652')
export const relativePath = text(
  '^(?!\\.\\.?(/|$))[^/\\0]+(/(?!\\.\\.?(/|$))[^/\\0]+)*/?$',
  'a path inside the agent\'s home, without "." or "..", such as SOUL.md',
)

export const imageFields = {
  build: Type.String({ minLength: 1, description: 'A folder with a Dockerfile.' }),
  args: Type.Optional(mapOf(variableName, Type.String(), { description: 'Build arguments.' })),
}

/** A copy of `schema` with a description. Unlike a spread, it keeps TypeBox's non-enumerable markers. */
export const annotated = <T extends TSchema>(schema: T, options: { description?: string }): T =>
  Type.With(schema, options) as T

/** Makes every property optional. `Type.Partial` alone drops the description and `additionalProperties`. */
export function partial<T extends TProperties>(schema: TObject<T>): TPartial<TObject<T>> {
  const { type, properties, required, ...options } = schema
  return Type.Partial(schema, options)
}
