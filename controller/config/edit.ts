// Reading and editing an agent's own configuration file, of which we own some keys.
import type { ConfigEntry } from '../../agents/shared/definition.ts'
import type { Reply } from '../../agents/shared/protocol.ts'
import type { Manifest } from '../../agents/shared/manifest.ts'
import { isObject, getOwn, same, valueAt } from '../../reconcilers/model/values.ts'
import type { Configuration } from '../../reconcilers/model/observed.ts'
import { jsonSource } from './json.ts'
import type { Mapping, Source } from './source.ts'
import { yamlSource } from './yaml.ts'
import { define } from '../util/yaml/data.ts'

type File = NonNullable<Manifest['config']>

export interface WrittenEntry extends ConfigEntry {
  /** The value with the spelling of its scalars, where that is not the usual one. */
  written?: unknown
}

export function parseConfiguration(file: File | undefined, content: Reply<'file.read'>): Configuration {
  if (!file || content.is === 'missing') return { is: 'parsed', data: {} }
  if (content.is === 'refused') return content
  try {
    const data = dataOf(file, content.text)
    return isObject(data) ? { is: 'parsed', data } : { is: 'refused', why: `${file.file} does not hold a mapping` }
  } catch {
    // A parser's message can quote the file, and the file can hold keys.
    return { is: 'refused', why: `${file.file} is not valid ${file.format.toUpperCase()}` }
  }
}

const RECENT_TEXTS = 16
const recent = new Map<string, unknown>()

/** The same text comes back after each step of a plan. */
function dataOf(file: File, text: string): unknown {
  const key = `${file.format} ${text}`
  if (!recent.has(key)) {
    if (recent.size >= RECENT_TEXTS) recent.clear()
    recent.set(key, sourceOf(file, text).data ?? {})
  }
  return recent.get(key)
}

const BOM = /^\uFEFF/

const sourceOf = ({ format }: File, text: string): Source =>
  (format === 'json' ? jsonSource : yamlSource)(text.replace(BOM, ''))

/** What the file holds at each path that it has, so that an edit can put it back. `text` must have parsed. */
export function entriesOf(file: File, text: string, paths: string[][]): WrittenEntry[] {
  const source = sourceOf(file, text)
  const written = source.written()
  return paths
    .map((path) => ({ path, value: valueAt(source.data, path), written: valueAt(written, path) }))
    .filter(({ value }) => value !== undefined)
}

/**
 * Changes those keys, and no other byte. `text` must have parsed. The result is read again, and is undefined unless it
 * holds just what it should.
 */
export function editConfiguration(
  file: File,
  text: string,
  set: WrittenEntry[],
  remove: string[][],
): string | undefined {
  const source = sourceOf(file, text)
  const [data, written] = [(source.data ?? {}) as Mapping, (source.written() ?? {}) as Mapping]
  const [expected, after] = [new Draft(data), new Draft(written)]
  for (const path of remove) for (const draft of [expected, after]) draft.remove(path)
  for (const { path, value, written: spelt = value } of set) {
    const present = valueAt(data, path)
    expected.set(path, value)
    after.set(path, keeping(value, spelt, present, valueAt(written, path)))
  }
  if (same(expected.root, data)) return text
  const edited = (BOM.exec(text)?.[0] ?? '') + source.edit(written, after.root)
  const read = parseConfiguration(file, { is: 'file', text: edited })
  if (read.is !== 'parsed') return undefined
  // Where a key has gone, one that a YAML merge key brings may show in its place.
  const found = new Draft(read.data as Mapping)
  for (const path of remove) {
    const depth = path.findIndex((_, index) => valueAt(expected.root, path.slice(0, index + 1)) === undefined)
    found.remove(path.slice(0, depth + 1))
  }
  return same(found.root, expected.root) ? edited : undefined
}

/** A value that is already right keeps the file's spelling. */
function keeping(value: unknown, spelt: unknown, present: unknown, presentSpelt: unknown): unknown {
  if (present !== undefined && same(present, value)) return presentSpelt
  if (!isObject(value) || !isObject(present)) return spelt
  const parts = [spelt, present, presentSpelt]
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => {
      const [a, b, c] = parts.map((part) => valueAt(part, [key]))
      return [key, keeping(inner, a, b, c)]
    }),
  )
}

/** A changed copy of a mapping, which shares what is not changed. */
class Draft {
  readonly root: Mapping
  readonly #copies = new Set<unknown>()

  constructor(original: Mapping) {
    this.root = { ...original }
  }

  set(path: string[], value: unknown): void {
    define(this.#parentOf(path), path.at(-1) ?? '', value)
  }

  /** A mapping that this leaves empty goes too. */
  remove(path: string[]): void {
    if (path.length === 0 || valueAt(this.root, path) === undefined) return
    const parent = this.#parentOf(path)
    delete parent[path.at(-1) ?? '']
    if (Object.keys(parent).length === 0) this.remove(path.slice(0, -1))
  }

  #parentOf(path: string[]): Mapping {
    return path.slice(0, -1).reduce((parent, key) => {
      const inner = getOwn(parent, key)
      if (this.#copies.has(inner)) return inner as Mapping
      const copy = isObject(inner) ? { ...inner } : {}
      this.#copies.add(copy)
      define(parent, key, copy)
      return copy
    }, this.root)
  }
}
