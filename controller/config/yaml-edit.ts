// Changes the text of a YAML document only where its data is to differ.
import { type CST, isMap, isNode, isPair, isScalar, isSeq, type Pair, type YAMLMap } from 'yaml'
import { isObject } from '../../reconcilers/model/values.ts'
import { childrenOf, type DataReader, isMergeKey } from '../util/yaml/data.ts'
import { editBraces, type Member } from './braces.ts'
import { differenceOf, find, lineEnd, lineEndOf, lineStart, type Mapping, type Splice, spliced } from './source.ts'
import { block, flow, flowMembers, inline, needsLines } from './yaml-render.ts'

interface Entry extends Member {
  pair: Pair
  key?: string
}

/** `text` ends with a line end. `openEnd` is where it ended, if that was added for the edit. */
export function editYaml(
  text: string,
  root: unknown,
  reader: DataReader,
  before: Mapping,
  after: Mapping,
  openEnd?: number,
): string {
  const eol = lineEndOf(text)
  const step = /^[^\s#].*:[ \t]*\r?\n(?:\s*#.*\r?\n)*( +)[^\s#-]/m.exec(text)?.[1] ?? '  '
  const splices: Splice[] = []
  const put = (start: number, end: number, inserted = ''): number => splices.push({ start, end, text: inserted })
  const nextLine = (offset: number): number => text.indexOf('\n', offset) + 1
  const asLines = (lines: string[], indent: string): string => lines.map((line) => indent + line + eol).join('')
  const [altered, gone] = [new Set<unknown>(), new Set<unknown>()]
  const drop = (node: unknown): void => {
    gone.add(node)
    childrenOf(node).forEach(drop)
  }

  /** Where a node's last character is, without the comments and line ends that follow it. */
  const endOf = (node: unknown): number => {
    if (isPair(node)) {
      const marks = (node.srcToken?.sep ?? []).filter(isMark).map(({ offset, source }) => offset + source.length)
      return Math.max(endOf(node.key), ...marks, endOf(node.value))
    }
    if (!isNode(node) || isEmpty(node)) return 0
    if (isBlock(node) && !isScalar(node)) {
      const [last, token] = [childrenOf(node).at(-1), node.srcToken as CST.BlockMap | CST.BlockSequence]
      const marks = token.items.findLast(({ start }) => start.some(isMark))?.start.filter(isMark) ?? []
      return Math.max(endOf(last), ...marks.map(({ offset, source }) => offset + source.length))
    }
    const end = node.range?.[1] ?? 0
    return end - (/\r?\n$/.exec(text.slice(Math.max(end - 2, 0), end))?.[0].length ?? 0)
  }

  function patchMap(map: YAMLMap, old: Mapping, wanted: Mapping, inFlow: boolean): void {
    altered.add(map)
    const token = map.srcToken as CST.BlockMap | CST.FlowCollection
    const commas = new Map(
      token.items.map((item, index) => [item, token.items[index + 1]?.start.find(isComma)?.offset]),
    )
    const entries = map.items.map((pair): Entry => {
      const { start: lead = [], sep = [] } = pair.srcToken ?? {}
      const start = lead.find(isMark)?.offset ?? pair.srcToken?.key?.offset ?? sep[0]?.offset ?? 0
      const key = isMergeKey(pair.key) ? undefined : reader.keyOf(pair.key)
      return { pair, key, start, end: endOf(pair), comma: pair.srcToken && commas.get(pair.srcToken) }
    })
    const { removed, changed, added } = differenceOf(entries, old, wanted)
    const indent = ' '.repeat(token.indent)
    for (const [{ pair, end }, from, to] of changed) {
      const { value } = pair
      const stays = isMap(value) && isObject(from) && isObject(to) && (value.flow || needsLines(to))
      if (stays) patchMap(value, from, to, inFlow || value.flow === true)
      else replaceValue(pair, end, to, inFlow ? undefined : indent)
    }
    for (const { pair } of removed) drop(pair)
    if (inFlow) {
      const braces = { open: token.offset, close: endOf(map) - 1, members: entries }
      return void splices.push(...editBraces(text, braces, removed, () => flowMembers(wanted, added)))
    }
    for (const { pair, start, end } of removed) {
      const rest = text.slice(end, lineEnd(text, end)).trim()
      const comments = [...commentsIn(pair.srcToken, start, end), ...(rest ? [rest] : [])]
      put(lineStart(text, start), nextLine(end), asLines(comments, indent))
    }
    const end = endOf(map)
    // A line end after a block of text would become part of it.
    const at = end === openEnd && endsInText(map) ? lineStart(text, entries[0]?.start ?? 0) : nextLine(end)
    put(at, at, asLines(block(wanted, step, added), indent))
  }

  /** `indent` is that of the key, or nothing in flow style. */
  function replaceValue({ value, srcToken }: Pair, end: number, wanted: unknown, indent?: string): number {
    drop(value)
    const sep = srcToken?.sep ?? []
    const colon = sep.findIndex(({ type }) => type === 'map-value-ind')
    if (colon < 0) return put(end, end, `${indent === undefined ? '' : eol + indent}: ${flow(wanted)}`)
    const [afterColon, gap] = [(sep[colon]?.offset ?? 0) + 1, sep.slice(colon + 1)]
    const isFlowStyle = indent === undefined || ((isMap(value) || isSeq(value)) && value.flow)
    const lines = !isFlowStyle && needsLines(wanted) ? asLines(block(wanted, step), indent + step) : ''
    const short = lines ? '' : isFlowStyle ? flow(wanted) : inline(wanted)
    const start = isNode(value) && !isEmpty(value) ? (value.range?.[0] ?? 0) : undefined
    if (indent === undefined || (short && start !== undefined && !isBlock(value))) {
      for (const { offset, source } of gap.filter(isMark)) put(offset, find(text, /[^ \t]/, offset + source.length))
      if (start === undefined) return put(afterColon, afterColon, ` ${short}`)
      return put(start, end, start === afterColon ? ` ${short}` : short)
    }
    const between = gap.filter((each) => each.offset < (start ?? end) && !isMark(each))
    const comments = between.map(({ source }) => source).join('')
    const rest = isBlock(value) ? '' : text.slice(end, lineEnd(text, end))
    return put(afterColon, nextLine(end), `${short && ` ${short}`}${comments.trimEnd()}${rest}${eol}${lines}`)
  }

  if (isMap(root)) patchMap(root, before, after, root.flow === true)
  else if (isNode(root) && !isEmpty(root)) put(root.range?.[0] ?? 0, endOf(root), flow(after))
  else {
    const at = /^\.\.\.\s/m.exec(text)?.index ?? text.length
    put(at, at, asLines(block(after, step), ''))
  }
  // An alias would follow its anchor's change, so it gets the value that it had.
  for (const [alias, target] of reader.targets) {
    if (gone.has(alias) || !(altered.has(target) || gone.has(target))) continue
    put(alias.range?.[0] ?? 0, endOf(alias), flow(reader.dataOf(target)))
  }
  return spliced(text, splices)
}

const isComma = ({ type }: CST.SourceToken): boolean => type === 'comma'
/** An indicator, an anchor or a tag. */
const isMark = ({ type }: CST.SourceToken): boolean => !['space', 'newline', 'comment', 'comma'].includes(type)
const isEmpty = (node: unknown): boolean => isScalar(node) && node.range?.[0] === node.range?.[1]
const isBlock = (node: unknown): boolean => isNode(node) && node.srcToken?.type.startsWith('block-') === true

function endsInText(node: unknown): boolean {
  if (isScalar(node)) return isBlock(node)
  return (isPair(node) || isBlock(node)) && endsInText(childrenOf(node).at(-1))
}

/** The comments among the parser's tokens that lie between two offsets. */
function commentsIn(tokens: unknown, start: number, end: number): string[] {
  const all = (inner: unknown): CST.SourceToken[] => {
    if (typeof inner !== 'object' || inner === null) return []
    return 'type' in inner && inner.type === 'comment' ? [inner as CST.SourceToken] : Object.values(inner).flatMap(all)
  }
  return all(tokens)
    .filter(({ offset }) => offset > start && offset < end)
    .sort((a, b) => a.offset - b.offset)
    .map(({ source }) => source)
}
