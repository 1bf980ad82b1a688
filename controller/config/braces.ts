// Adds and removes members between { and }, in JSON and in YAML's flow style.
import { find, indentAt, lineEnd, lineEndOf, lineStart, type Splice } from './source.ts'

export interface Member {
  start: number
  end: number
  /** Where the comma after it stands. */
  comma?: number
}

export interface Braces {
  open: number
  close: number
  members: Member[]
}

/** `added` gets the indentation of its lines, or nothing where the members share a line. */
export function editBraces(
  text: string,
  { open, close, members }: Braces,
  removed: ReadonlySet<Member>,
  added: (indent?: string) => string[],
  step = '  ',
): Splice[] {
  const splices: Splice[] = []
  const put = (start: number, end: number, inserted = ''): number => splices.push({ start, end, text: inserted })
  const blankBefore = (offset: number): number => text.slice(0, offset).trimEnd().length
  const startsLine = (offset: number): boolean => blankBefore(offset) < lineStart(text, offset)

  let kept: Member | undefined
  for (const member of members) {
    if (!removed.has(member)) {
      kept = member
      continue
    }
    const { start, comma } = member
    const end = comma !== undefined && text.slice(member.end, comma).trim() === '' ? comma + 1 : member.end
    const next = find(text, /[^ \t]/, end)
    if (comma !== undefined && end <= comma) put(comma, comma + 1)
    if (!startsLine(start)) put(kept ? blankBefore(start) : start, kept ? end : next)
    else if (next === lineEnd(text, end)) put(lineEnd(text, Math.max(lineStart(text, start) - 2, 0)), next)
    else put(start, next)
  }

  const last = members.at(-1)
  const endsInComma = last?.comma !== undefined
  const inLines = text.slice(last?.end ?? open, close).includes('\n')
  const indent = last && startsLine(last.start) ? indentAt(text, last.start) : indentAt(text, open) + step
  const news = added(inLines ? indent : undefined)
  if (news.length === 0) {
    if (kept?.comma !== undefined && !endsInComma) put(kept.comma, kept.comma + 1)
    return splices
  }
  if (kept && kept.comma === undefined) put(kept.end, kept.end, ',')
  const gap = inLines ? lineEndOf(text) + indent : ' '
  const at = inLines && startsLine(close) ? lineEnd(text, blankBefore(close)) : blankBefore(close)
  put(at, at, `${inLines || kept ? gap : ''}${news.join(`,${gap}`)}${endsInComma ? ',' : ''}`)
  return splices
}
