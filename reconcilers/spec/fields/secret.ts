import { type TArray, type TObject, type TOptional, type TProperties, type TString, type TUnion, Type } from 'typebox'
import { annotated, closed, text, variableName } from '../../../agents/shared/schema-parts.ts'
import { isObject } from '../../model/values.ts'
import { about, either, optional, word } from './parts.ts'

export const SECRET_TITLE = 'a reference to a secret'

export type SecretReference =
  | { fromEnv: string }
  | { fromFile: string; key?: string }
  | { fromSops: string; key: string }
  | { fromCommand: string[] }

type SecretSchema<T extends TProperties> = TUnion<
  [
    TObject<{ fromEnv: TString } & T>,
    TObject<{ fromFile: TString; key: TOptional<TString> } & T>,
    TObject<{ fromSops: TString; key: TString } & T>,
    TObject<{ fromCommand: TArray<TString> } & T>,
  ]
>

const key = annotated(word, about('The entry of a dotenv, YAML or JSON file. Dots lead into it, as in models.openai.'))
const command = Type.Array(text('^[^\\0]*$', 'text without a NUL'), {
  minItems: 1,
  title: 'a list of a program and its arguments, such as [pass, show, NAME]',
})

export const secretWith = <T extends TProperties>(more: T, description: string): SecretSchema<T> =>
  either(
    [
      closed({ fromEnv: variableName, ...more }),
      closed({ fromFile: word, key: optional(key), ...more }),
      closed({ fromSops: word, key, ...more }),
      closed({ fromCommand: command, ...more }),
    ],
    { title: SECRET_TITLE, description },
  )
export const Secret = (description: string): SecretSchema<Record<never, never>> => secretWith({}, description)

/** How plans and messages name a secret. Revisions hold it, so it must not change. */
export function referenceOf(secret: SecretReference): string {
  if ('fromEnv' in secret) return `fromEnv: ${secret.fromEnv}`
  if ('fromCommand' in secret) return `fromCommand: [${secret.fromCommand.map(quotedIfOdd).join(', ')}]`
  const file = 'fromSops' in secret ? `fromSops: ${secret.fromSops}` : `fromFile: ${secret.fromFile}`
  return secret.key === undefined ? file : `${file}, key: ${secret.key}`
}

const quotedIfOdd = (argument: string): string =>
  /^[\w~./:=@+-]+$/.test(argument) ? argument : JSON.stringify(argument)

const SOURCES = ['fromEnv', 'fromFile', 'fromSops', 'fromCommand']

/** Goes by the source and the key alone, so that it can read a spec that has not been validated yet. */
export function isSecretReference(data: unknown): data is SecretReference {
  if (!isObject(data) || typeof data.key === 'object') return false
  const [source, another] = SOURCES.filter((each) => Object.hasOwn(data, each))
  if (source === undefined || another !== undefined) return false
  if (source === 'fromCommand') return Array.isArray(data.fromCommand)
  return typeof data[source] === 'string' && (source !== 'fromSops' || data.key !== undefined)
}
