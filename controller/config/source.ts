// What the editors of both formats share: a file's text, and the pieces of it that an edit replaces.
import { getOwn, same } from '../../reconcilers/model/values.ts'

export type Mapping = Record<string, unknown>

/** A parsed configuration file. */
export interface Source {
  /** As the agent reads it. */
  data: unknown
  /** The same, with the spelling of each scalar that is not text. */
  written(): unknown
  /** The text that holds `after` in place of `before`, which came from `written`. */
  edit(before: Mapping, after: Mapping): string
}

export interface Splice {
  start: number
  end: number
  text: string
}

/** Insertions at one place keep their order. */
export function spliced(text: string, splices: Splice[]): string {
  let [result, done] = ['', 0]
  for (const splice of splices.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    result += text.slice(done, Math.max(done, splice.start)) + splice.text
    done = Math.max(done, splice.end)
  }
  return result + text.slice(done)
}

export const lineEndOf = (text: string): string => /\r?\n/.exec(text)?.[0] ?? '\n'
export const lineStart = (text: string, offset: number): number =>
  offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1

/** Where the first match from `offset` on starts, or else the text's end. */
export function find(text: string, pattern: RegExp, offset: number): number {
  const search = new RegExp(pattern, 'g')
  search.lastIndex = offset
  return search.exec(text)?.index ?? text.length
}

export const lineEnd = (text: string, offset: number): number => find(text, /\r?\n/, offset)

export function indentAt(text: string, offset: number): string {
  const start = lineStart(text, offset)
  return text.slice(start, find(text, /[^ \t]/, start))
}

export interface Difference<Member> {
  removed: Set<Member>
  changed: [member: Member, before: unknown, after: unknown][]
  added: [key: string, value: unknown][]
}

/** Of members with one key, the last counts. A key with no member of its own is added, also where it was inherited. */
export function differenceOf<Member extends { key?: string }>(
  members: Member[],
  before: Mapping,
  after: Mapping,
): Difference<Member> {
  const last = new Map(members.map((member) => [member.key, member]))
  const removed = new Set(members.filter(({ key }) => key !== undefined && !Object.hasOwn(after, key)))
  const difference: Difference<Member> = { removed, changed: [], added: [] }
  for (const [key, value] of Object.entries(after)) {
    if (Object.hasOwn(before, key) && same(before[key], value)) continue
    const member = last.get(key)
    if (member) difference.changed.push([member, getOwn(before, key), value])
    else difference.added.push([key, value])
  }
  return difference
}
