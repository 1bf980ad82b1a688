import { isUtf8 } from 'node:buffer'
import { readFileSync, statSync } from 'node:fs'
import { isMap, isNode, isScalar, isSeq, LineCounter, type Node, type Scalar, type YAMLMap } from 'yaml'
import { errorMessage } from '../../../agents/shared/errors.ts'
import { type Position, problem, type Problem } from '../../../reconcilers/model/problem.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { weakMemoize } from '../../../reconcilers/model/values.ts'
import { memoize } from '../../util/result.ts'
import { DataReader, isMergeKey, type Reading, YamlFault } from '../../util/yaml/data.ts'
import { parseYaml } from '../../util/yaml/documents.ts'
import { excessOf, MAX_FILE_BYTES } from './limits.ts'
import { decodeText } from '../../util/text.ts'

/** One YAML document, as data that can be traced back to its place in the file. */
export interface Parsed {
  file: string
  data: unknown
  locate(path: Finding['path'], onKey?: boolean): Position
  /** How an unquoted scalar was written, such as `1.10`. */
  spelling(path: Finding['path']): string | undefined
}

export interface ParsedFile {
  text: string
  documents: Parsed[]
  problems: Problem[]
  /** Its bytes are not UTF-8. An error if that reaches a key or a value, and else a warning. */
  encoding?: Problem
}

export function parseFile(file: string): ParsedFile {
  const fail = (message: string): ParsedFile => ({
    text: '',
    documents: [],
    problems: [{ ...problem('spec.unreadable', message), at: { file, line: 1, column: 1 } }],
  })
  try {
    const stats = statSync(file)
    if (!stats.isFile()) return fail('it is not a regular file')
    if (stats.size > MAX_FILE_BYTES) return fail('the file is larger than 8 MiB; split it, or move it out')
    const bytes = readFileSync(file)
    const text = decodeText(bytes).replace(/\r\n?/g, '\n')
    if (text.includes('\0'))
      return { ...fail('it is UTF-16 without a byte order mark, or no text; save it as UTF-8'), text }
    const excess = excessOf(text)
    return excess ? { ...fail(excess), text } : parseText(file, text, text.includes(UNDECODED) && !isUtf8(bytes))
  } catch (error) {
    return fail(`could not read the file: ${errorMessage(error)}`)
  }
}

const UNDECODED = '\uFFFD'

function parseText(file: string, text: string, isMisread: boolean): ParsedFile {
  const lines = memoize(() => {
    const counter = new LineCounter()
    for (const { index } of `\n${text}`.matchAll(/\n/g)) counter.addNewLine(index)
    return counter
  })
  const position = (offset: number): Position => {
    const { line, col } = lines().linePos(offset)
    return { file, line, column: col }
  }
  const parsed: ParsedFile = { text, documents: [], problems: [] }
  const refuse = (offset: number, message: string, next?: string): void => {
    const at = position(offset)
    const line = text.slice(offset - at.column + 1, lines().lineStarts[at.line])
    parsed.problems.push({ ...problem('spec.syntax', `invalid YAML: ${message}`, pastedAdvice(line) ?? next), at })
  }
  let misread: number | undefined
  const noting =
    <T>(read: (scalar: Scalar) => T) =>
    (scalar: Scalar): T => {
      if (isMisread && scalar.source?.includes(UNDECODED)) misread ??= scalar.range?.[0]
      return read(scalar)
    }
  const reader = new DataReader({ ...READING, value: noting(READING.value), key: noting(READING.key) })
  const nodeAt = finderOf(reader)

  for (const { errors, warnings, contents, range } of parseYaml(text)) {
    const error = errors[0] ?? warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED')
    if (error) {
      refuse(error.pos[0], error.message, ADVICE[error.code])
      continue
    }
    try {
      const data = reader.read(contents)
      if (data === null) continue
      parsed.documents.push({
        file,
        data,
        locate: (path, onKey) => position(nodeAt(contents, path, onKey)?.range?.[0] ?? 0),
        spelling: (path) => {
          const node = nodeAt(contents, path)
          return isScalar(node) && node.type === 'PLAIN' && !node.tag ? node.source : undefined
        },
      })
    } catch (thrown) {
      const message = errorMessage(thrown)
      const offset = thrown instanceof YamlFault ? thrown.offset : undefined
      refuse(offset ?? range[0], message, message === REPEATED ? ADVICE.DUPLICATE_KEY : undefined)
    }
  }
  if (!isMisread) return parsed
  const message = 'the file is not UTF-8; it may be Latin-1 or Windows-1252'
  const fault = problem('spec.encoding', message, 'Save it as UTF-8.')
  const at = position(misread ?? text.indexOf(UNDECODED))
  return { ...parsed, encoding: { ...fault, at, severity: misread === undefined ? 'warning' : 'error' } }
}

const REPEATED = 'Map keys must be unique'

/** What YAML makes of a JavaScript comment above a key of a JSON object. */
const COMMENT_IN_KEY = /^\/[/*].*\s"[^"]*"$/

const READING: Reading = {
  value: ({ value, source }) => (typeof value === 'object' && value !== null ? source : value),
  // A number as a key is an id or a version, which keeps its digits.
  key: ({ value, source = '' }) => (typeof value === 'boolean' || value === null ? String(value ?? '') : source),
  onKey: (key, node, _mapping, isRepeated) => {
    if (isRepeated) throw new YamlFault(REPEATED, node)
    if (COMMENT_IN_KEY.test(key)) throw new YamlFault('a comment would become part of the next key', node)
  },
}

const ADVICE: Record<string, string> = {
  TAB_AS_INDENT: 'Indent with spaces.',
  DUPLICATE_KEY: 'Remove one of the two, or put "---" between two documents.',
  BLOCK_AS_IMPLICIT_KEY: 'Check the indentation, and quote a value that contains ": ".',
  TAG_RESOLVE_FAILED: 'Quote a value that starts with "!".',
}

/** What comes along when YAML is pasted from a web page, a chat or a program. */
function pastedAdvice(line: string): string | undefined {
  if (line.startsWith('```')) return 'Remove the Markdown fence.'
  if (/(^|\s)\/[/*]/.test(line)) return 'Start a comment with "#".'
  return line.includes('\u00A0') ? 'Replace the no-break space in this line with a plain one.' : undefined
}

interface Place {
  key?: unknown
  value: unknown
}

/** Finds the node at a path, or the nearest one above it. Aliases and merge keys are followed. */
function finderOf(reader: DataReader): (root: unknown, path: Finding['path'], onKey?: boolean) => Node | undefined {
  const pairsOf = weakMemoize(
    (map: YAMLMap) => new Map(map.items.map((pair) => [isMergeKey(pair.key) ? null : reader.keyOf(pair.key), pair])),
  )
  const child = (parent: unknown, step: string): Place | undefined => {
    const node = reader.resolve(parent)
    if (isSeq(node)) return { value: node.items[Number(step)] }
    if (!isMap(node)) return undefined
    const merged = reader.resolve(pairsOf(node).get(null)?.value)
    return (
      pairsOf(node).get(step) ??
      (isSeq(merged) ? merged.items : [merged]).map((each) => child(each, step)).find(Boolean)
    )
  }

  return (root, path, onKey = false) => {
    let found: Place = { value: root }
    let whole = true
    for (const step of path) {
      const next = child(found.value, String(step))
      whole = next !== undefined
      if (!next) break
      found = next
    }
    const value = reader.resolve(found.value)
    const node = !onKey && whole && isScalar(value) ? value : (found.key ?? value)
    return isNode(node) ? node : undefined
  }
}

/** A part of a document, as a document of its own. */
export const partOf = (parsed: Parsed, step: number, data: unknown): Parsed => ({
  file: parsed.file,
  data,
  locate: (path, onKey) => parsed.locate([step, ...path], onKey),
  spelling: (path) => parsed.spelling([step, ...path]),
})

/** For a message about a value that has not been validated, and may be anything. */
export const textOf = (value: unknown): string => (typeof value === 'object' ? JSON.stringify(value) : String(value))
