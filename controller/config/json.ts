// A configuration in JSON or JSON5.
import JSON5 from 'json5'
import { verbatim } from '../../reconcilers/model/verbatim.ts'
import { isObject } from '../../reconcilers/model/values.ts'
import { define, MAX_DEPTH, TOO_DEEP } from '../util/yaml/data.ts'
import { editBraces, type Member } from './braces.ts'
import { escapeOdd, jsonScalar, readNumber } from './scalars.ts'
import { differenceOf, indentAt, lineEndOf, type Source, type Splice, spliced } from './source.ts'

interface Value {
  start: number
  end: number
  members?: (Member & { key: string; value: Value })[]
  items?: Value[]
}

const COMMENT = /\/\/.*|\/\*[^]*?\*\//
const TOKEN = new RegExp(
  `${COMMENT.source}|${/"[^"\\]*(?:\\[^][^"\\]*)*"|'[^'\\]*(?:\\[^][^'\\]*)*'|[{}[\],:]|[^\s{}[\],:/]+/.source}`,
  'g',
)

/** Throws where the text is not JSON5. */
export function jsonSource(text: string): Source {
  const eol = lineEndOf(text)
  const whole = text.trim() === '' ? `${text}{}${eol}` : text
  const root = locate(whole)
  const dataOf = ({ start, end, members, items }: Value, number: (source: string) => unknown): unknown => {
    if (items) return items.map((item) => dataOf(item, number))
    const source = members ? '' : whole.slice(start, end)
    if (!members) return /^[-+.\dIN]/.test(source) ? number(source) : decode(source)
    const mapping = {}
    for (const { key, value } of members) define(mapping, key, dataOf(value, number))
    return mapping
  }
  return {
    data: dataOf(root, readNumber),
    written: () => dataOf(root, verbatim),
    edit: (before, after) => spliced(whole, edit(whole, root, before, after)),
  }
}

const decode = (source: string): unknown => JSON5.parse(escapeOdd(source))

/** The library says whether the text is valid, but not where its values are. */
function locate(text: string): Value {
  decode(text.replace(/[\u2028\u2029\ufeff]/g, ' '))
  const tokens = [...text.matchAll(TOKEN)].filter(([token]) => !token.startsWith('/'))
  let at = 0
  const take = (): { token: string; start: number; end: number } => {
    const { 0: token = '', index: start = 0 } = tokens[at++] ?? {}
    return { token, start, end: start + token.length }
  }
  const comma = (): number | undefined => (tokens[at]?.[0] === ',' ? take().start : undefined)
  const value = (depth: number): Value => {
    if (depth > MAX_DEPTH) throw new Error(TOO_DEEP)
    const { token, start, end } = take()
    if (token === '[') {
      const items: Value[] = []
      for (; tokens[at]?.[0] !== ']'; comma()) items.push(value(depth + 1))
      return { start, end: take().end, items }
    }
    if (token !== '{') return { start, end }
    const members: Value['members'] = []
    while (tokens[at]?.[0] !== '}') {
      const [name] = [take(), take()]
      const [key = ''] = Object.keys(decode(`{${name.token}:0}`) as object)
      const inner = value(depth + 1)
      members.push({ key, value: inner, start: name.start, end: inner.end, comma: comma() })
    }
    return { start, end: take().end, members }
  }
  return value(0)
}

function edit(text: string, root: Value, before: unknown, after: unknown): Splice[] {
  const eol = lineEndOf(text)
  const step = /\n([ \t]+)["'\w$]/.exec(text)?.[1] ?? '  '
  const member = ([key, value]: [string, unknown], indent?: string): string =>
    `${jsonScalar(key)}: ${render(value, indent)}`
  /** On one line, where there is no indentation. */
  const render = (value: unknown, indent?: string): string => {
    if (typeof value !== 'object' || value === null) return jsonScalar(value)
    const inner = indent === undefined ? undefined : indent + step
    const parts = Array.isArray(value)
      ? value.map((item) => render(item, inner))
      : Object.entries(value).map((entry) => member(entry, inner))
    const body =
      inner === undefined || parts.length === 0
        ? parts.join(', ')
        : `${parts.map((part) => eol + inner + part).join()}${eol}${indent}`
    return Array.isArray(value) ? `[${body}]` : `{${body}}`
  }
  const inLines = text.slice(root.start, root.end).includes('\n') || !root.members?.length

  const patch = ({ start, end, members }: Value, old: unknown, wanted: unknown): Splice[] => {
    if (!members || !isObject(old) || !isObject(wanted) || end - start === '{}'.length) {
      return [{ start, end, text: render(wanted, inLines ? indentAt(text, start) : undefined) }]
    }
    const { removed, changed, added } = differenceOf(members, old, wanted)
    const braces = { open: start, close: end - 1, members }
    return [
      ...changed.flatMap(([{ value }, from, to]) => patch(value, from, to)),
      ...editBraces(text, braces, removed, (indent) => added.map((entry) => member(entry, indent)), step),
    ]
  }
  return patch(root, before, after)
}
