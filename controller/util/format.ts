import { type Static, type TSchema, Type } from 'typebox'
import { Compile, Errors } from 'typebox/schema'
import { err, ok, Result } from 'neverthrow'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import { isObject, weakMemoize } from '../../reconcilers/model/values.ts'

/** The format version of every file in the state folder. */
export const FORMAT_VERSION = 1

export const parseJson = Result.fromThrowable(
  (text: string): unknown => JSON.parse(text),
  () => 'it is not valid JSON',
)

const checkerOf = weakMemoize((schema: TSchema) => Compile(schema))

export function conform<T extends TSchema>(schema: T, data: unknown): Result<Static<T>, string> {
  if (checkerOf(schema).Check(data)) return ok(data as Static<T>)
  const [, [first]] = Errors(schema, data)
  return err(`${first?.instancePath || 'the top level'}: ${first?.message}`)
}

export const encode = (content: object, indent = 2): string =>
  `${JSON.stringify({ version: FORMAT_VERSION, ...content }, null, indent)}\n`

/** A stored file that cannot be understood is an error, never an empty value. */
export function decode<T extends TSchema>(schema: T, text: string, file: string): Result<Static<T>, Problem> {
  const data = parseJson(text)
  if (data.isOk() && isObject(data.value) && Number(data.value.version) > FORMAT_VERSION) {
    const message = `${file} has format version ${String(data.value.version)}, from a newer sandkeeper`
    return err(problem('state.newer', message, 'Upgrade sandkeeper.'))
  }
  return data
    .andThen((value) => conform(Versioned, value).andThen(() => conform(schema, value)))
    .mapErr((why) => damaged(file, why))
}

const Versioned = Type.Object({ version: Type.Literal(FORMAT_VERSION) })

export const damaged = (file: string, why: string): Problem =>
  problem(
    'state.damaged',
    `${file} is damaged: ${why}`,
    'Fix the file, or restore it from a backup. It was left as it is.',
  )
