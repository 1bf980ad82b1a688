// Takes out of a text what is certainly a secret, and changes no other byte.
import { matcher } from '../../agents/shared/glob.ts'
import type { Manifest } from '../../agents/shared/manifest.ts'
import { TOKEN_SHAPES, URL_PASSWORD } from '../../reconcilers/spec/check-literals.ts'

/** A plain word, so that the file stays valid YAML, JSON or shell. */
export const SCRUBBED = 'SCRUBBED_BY_SANDKEEPER'

/** Shorter values would blot out ordinary words. */
const MIN_KNOWN = 8

const COMMON_KEYS = ['api_key', 'apikey', 'secret_key', 'secret_access_key', 'private_key', 'authorization']
  .concat('token', 'secret', 'password', 'passwd')
  .flatMap((name) => [name, `*_${name}`])

/** The names under which an agent's configuration holds secrets. */
export const secretKeysOf = ({ state }: Manifest): string[] => [...COMMON_KEYS, ...(state?.secretKeys ?? [])]

// `NAME=value`, `name: value` or `"name": "value"`, at the start of a line or of an item in braces.
const ASSIGNMENT =
  /(?<=(?:^[\t #-]{0,80}(?:export |\/\/\S{1,256}:)?|[{,][ \t]{0,8})["']?([\w.-]{1,80})["']?[ \t]{0,8}[:=][ \t]{0,8})(?:"((?:\\.|[^"\\])+)"|'([^']+)'|([^\s"',{}[\]#|>](?:[^\s,}]|[,}](?![\s}]|$|[\w"-]{1,80}:)| (?![ #}]|$))*))/g
const BLOCK_SCALAR = /^([ -]*)[^#]*: +[|>][+\d-]*\s*(?:#.*)?$/
const PRIVATE_KEY = /-----BEGIN ([A-Z]+ )?PRIVATE KEY-----[^-]{1,16384}-----END \1PRIVATE KEY-----/g

const REFERENCE = /^(?:\w+ )?\$(?:\{|[A-Z_]+\d*$|$)|\{\{|openshell:resolve|^op:\/\/|^[*&]\w+$/
const NO_VALUE = /^(?:true|false|null|none|~|\d{1,7}|<.*>|your[_ -].*|.*\.\.\.|empty|dummy|ollama|lm-studio|not?-\D+)$/i
const isRandom = (value: string): boolean => /^\S{16,}$/.test(value) && /\d/.test(value) && !/^[/~.]/.test(value)

/** `apiKey`, `X-Api-Key` and `API_KEY` all end in `api_key`. */
const snakeCase = (name: string): string => name.replace(/(?<=[a-z\d])(?=[A-Z])|[.-]/g, '_').toLowerCase()

/** Passes over YAML's block scalars, which hold prose, and over the examples in comments. */
function replaceAssigned(text: string, change: (name: string, value: string) => string): string {
  let blockIndent = Infinity
  return text.replace(/[^\r\n]+/g, (line) => {
    if (line.trim() === '' || line.search(/\S/) > blockIndent) return line
    blockIndent = BLOCK_SCALAR.exec(line.slice(0, 256))?.[1]?.length ?? Infinity
    const isComment = /^\s*#/.test(line)
    return line.replace(ASSIGNMENT, (whole, name: string, double?: string, single?: string, bare?: string) => {
      const value = double ?? single ?? bare ?? ''
      if (REFERENCE.test(value) || NO_VALUE.test(value) || (isComment && !isRandom(value))) return whole
      return whole.replace(value, () => change(snakeCase(name), value))
    })
  })
}

/** The secrets that a credential file holds, so that they are also found wherever else they were pasted. */
export function harvest(text: string): string[] {
  const isSecret = matcher(COMMON_KEYS)
  const found: string[] = []
  replaceAssigned(text, (name, value) => {
    if (isSecret(name) || (/(?:^|_)(?:key|credentials?)$/.test(name) && isRandom(value))) found.push(value)
    return value
  })
  return found
}

/** Replaces known values, well-known token shapes, passwords in URLs, and the values of the listed keys. */
export function scrub(text: string, known: Iterable<string>, listedKeys: string[] = []): string {
  const values = [...known].filter(({ length }) => length >= MIN_KNOWN).sort((a, b) => b.length - a.length)
  const rest = values
    .reduce((each, value) => each.replaceAll(value, SCRUBBED), text)
    .replace(PRIVATE_KEY, SCRUBBED)
    .replace(new RegExp(TOKEN_SHAPES, 'g'), (token) => (/^sk(?:-[a-z]{1,15}\d?)+$/.test(token) ? token : SCRUBBED))
    .replace(new RegExp(URL_PASSWORD, 'g'), (word) =>
      REFERENCE.test(word) || /^\d+[?#"',]/.test(word) ? word : SCRUBBED,
    )
  const isListed = matcher(listedKeys.map(snakeCase))
  return listedKeys.length > 0 ? replaceAssigned(rest, (name, value) => (isListed(name) ? SCRUBBED : value)) : rest
}
