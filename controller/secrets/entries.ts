// Files that hold several secrets by name: dotenv, YAML and JSON. No fault quotes the text.
import { err, ok, type Result } from 'neverthrow'
import type { Scalar } from 'yaml'
import { isObject } from '../../reconcilers/model/values.ts'
import { DataReader, YamlFault } from '../util/yaml/data.ts'
import { parseYaml } from '../util/yaml/documents.ts'

export type Format = 'dotenv' | 'json' | 'yaml'

const FIRST_ENTRY = /^[ \t]*(?:(\{)|(?:export[ \t]+)?[\w.-]+[ \t]*(=)|[^#\s][^\n]*?:(?:\s|$))/m

/** Goes by the first entry, since names such as `.env.production` and `secrets.enc` say little. */
export function formatOf(text: string): Format {
  const [, brace, equals] = FIRST_ENTRY.exec(text) ?? []
  return brace ? 'json' : equals ? 'dotenv' : 'yaml'
}

/** The file's entries, with each value as the text that was written. */
export const entriesOf = (text: string): Result<unknown, string> =>
  formatOf(text) === 'dotenv' ? variablesOf(text) : documentsOf(text).map(([first]) => first)

/** The documents of a YAML or JSON text. A number keeps its spelling, so that `007` and a long id stay whole. */
export function documentsOf(text: string): Result<unknown[], string> {
  const invalid = (offset = 0): Result<never, string> => err(`line ${lineAt(text, offset)} is not valid YAML or JSON`)
  const reader = new DataReader({
    value: ({ value, source }) => (value === null ? null : source),
    key: untagged,
    onKey: (_key, node, _mapping, isRepeated) => {
      if (isRepeated) throw new YamlFault('a key is repeated', node)
    },
  })
  const documents = parseYaml(text)
  // The parser drops a tag that it does not know, which would cut a password that starts with "!".
  const [fault] = documents.flatMap(({ errors, warnings }) => [
    ...errors,
    ...warnings.filter(({ code, message }) => code === 'TAG_RESOLVE_FAILED' && !message.endsWith(':merge')),
  ])
  if (fault) return invalid(fault.pos[0])
  try {
    return ok(documents.map(({ contents }) => reader.read(contents)))
  } catch (error) {
    return invalid(error instanceof YamlFault ? error.offset : 0)
  }
}

/** With a tag, sops could read a key as another name than we do. */
function untagged(key: Scalar): string {
  if (key.tag) throw new YamlFault('a key has a tag', key)
  return key.source ?? ''
}

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split('\n').length

const QUOTED = String.raw`(?:"(?:[^"\\]|\\[^])*"|'[^']*')`
const ASSIGNMENT = new RegExp(String.raw`^[ \t]*((?:export[ \t]+)?[\w.-]+)[ \t]*=([ \t]*${QUOTED}[^\n]*|[^\n]*)`, 'gm')
const IN_QUOTES = new RegExp(String.raw`^(${QUOTED})[ \t]*(?:#[^\n]*)?$`)
const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t' }

/** The last assignment wins. A `#` starts a comment only after white space, and no variable is expanded. */
function variablesOf(text: string): Result<Record<string, string>, string> {
  const variables: [string, string][] = []
  for (const { 1: name = '', 2: written = '', index } of text.matchAll(ASSIGNMENT)) {
    const value = /^[ \t]*["']/.test(written) ? unquoted(written) : written.replace(/[ \t]#[^]*/, '').trim()
    if (value === undefined) return err(`the quotes in line ${lineAt(text, index)} do not enclose its value`)
    variables.push([variableName(name), value])
  }
  return ok(Object.fromEntries(variables))
}

/** The name on the left of a dotenv file's `=`. */
export const variableName = (written: string): string => written.trim().replace(/^export\s+/, '')

/** What a dotenv value in quotes stands for, or undefined if it is not one. */
export function unquoted(written: string): string | undefined {
  const quoted = IN_QUOTES.exec(written.trim())?.[1]
  const inner = quoted?.slice(1, -1)
  return quoted?.startsWith('"') ? inner?.replace(/\\([nrt"\\$])/g, (_, mark: string) => ESCAPES[mark] ?? mark) : inner
}

/** The text at a key. Dots lead into mappings and lists, and a name that itself holds dots is found too. */
export function entryAt(entries: unknown, key: string): Result<string, string> {
  const entry = lookUp(entries, key)
  if (entry === undefined) return err(`the file has no entry "${key}"`)
  if (entry === null || entry === '') return err(`the entry "${key}" is empty`)
  return typeof entry === 'string' ? ok(entry) : err(`the entry "${key}" is a mapping or a list, not a value`)
}

function lookUp(data: unknown, key: string): unknown {
  if (!isObject(data) && !Array.isArray(data)) return undefined
  const entries = Object.entries<unknown>(data)
  const exact = entries.find(([name]) => name === key)
  if (exact) return exact[1]
  return entries
    .filter(([name]) => key.startsWith(`${name}.`))
    .map(([name, inner]) => lookUp(inner, key.slice(name.length + 1)))
    .find((entry) => entry !== undefined)
}
