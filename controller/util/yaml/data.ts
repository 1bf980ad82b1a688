// From a parsed YAML document to plain data, in time that grows with the result.
import { type Alias, isAlias, isMap, isNode, isPair, isScalar, isSeq, type Node, type Pair, type Scalar } from 'yaml'
import { isObject } from '../../../reconcilers/model/values.ts'

export const MAX_DEPTH = 64
export const TOO_DEEP = `it is nested more than ${MAX_DEPTH} levels deep`
const MAX_VALUES = 2_000_000
const MAX_CHARACTERS = 64 << 20

export class YamlFault extends Error {
  readonly offset?: number

  constructor(message: string, node?: unknown) {
    super(message)
    this.offset = isNode(node) ? node.range?.[0] : undefined
  }
}

/** How scalars and mappings are interpreted, which differs between specs and agents' configurations. */
export interface Reading {
  value(scalar: Scalar): unknown
  key(scalar: Scalar): string
  /** Called with each mapping's own keys. */
  onKey?(key: string, node: unknown, mapping: Record<string, unknown>, isRepeated: boolean): void
  /** Called with each mapping that a merge key brings. */
  onMerge?(from: object, mapping: object): void
  /** Left out, what a spec file may hold. */
  maxValues?: number
}

interface Size {
  values: number
  characters: number
}

export const isMergeKey = (key: unknown): boolean => isScalar(key) && key.type === 'PLAIN' && key.source === '<<'

/** The children of a node, in the order of the text. */
export const childrenOf = (node: unknown): unknown[] =>
  isPair(node) ? [node.key, node.value] : isMap(node) || isSeq(node) ? node.items : []

/** Reads the documents of one file, which share its limits. What aliases share is copied. */
export class DataReader {
  /** The node that each alias stands for. */
  readonly targets = new Map<Alias, Node>()
  readonly #reading: Reading
  /** The expanded size of each anchored node that has been fully read. */
  readonly #sizes = new Map<Node, Size>()
  readonly #total: Size = { values: 0, characters: 0 }

  constructor(reading: Reading) {
    this.#reading = reading
  }

  /** Throws a YamlFault. */
  read(root: unknown): unknown {
    this.#link(root, new Map(), 0)
    return this.dataOf(root)
  }

  /** The data of a node in a document that `read` has seen. */
  dataOf(given: unknown, depth = 0): unknown {
    const node = this.resolve(given)
    if (depth > MAX_DEPTH) throw new YamlFault(TOO_DEEP)
    if (isScalar(node)) return this.#reading.value(node)
    if (isSeq(node)) return node.items.map((item) => this.dataOf(item, depth + 1))
    return isMap(node) || isPair(node) ? this.#mapping(isMap(node) ? node.items : [node], depth + 1) : null
  }

  resolve(node: unknown): unknown {
    return isAlias(node) ? this.targets.get(node) : node
  }

  keyOf(key: unknown, depth = 0): string {
    const node = this.resolve(key)
    if (isScalar(node)) return this.#reading.key(node)
    // Templates have these: {{ name }} is a mapping whose key is a mapping.
    return node ? JSON.stringify(this.dataOf(node, depth)).replace(/["\\]/g, '') : ''
  }

  #mapping(pairs: Pair[], depth: number): Record<string, unknown> {
    const mapping: Record<string, unknown> = {}
    const inherited: unknown[] = []
    for (const { key, value } of pairs) {
      const data = this.dataOf(value, depth)
      if (isMergeKey(key)) {
        if (![data].flat().every(isObject)) throw new YamlFault('"<<" takes a mapping, or a list of them', key)
        inherited.unshift(data)
        continue
      }
      const name = this.keyOf(key, depth)
      this.#reading.onKey?.(name, key, mapping, Object.hasOwn(mapping, name))
      define(mapping, name, data)
    }
    for (const from of inherited.flat() as object[]) {
      this.#reading.onMerge?.(from, mapping)
      for (const [name, data] of Object.entries(from)) if (!Object.hasOwn(mapping, name)) define(mapping, name, data)
    }
    return mapping
  }

  /** Also adds up what the data will hold, so that a runaway expansion is refused before it starts. */
  #link(node: unknown, anchors: Map<string, Node>, depth: number): void {
    // A mapping and its pair are one level.
    if (depth > 2 * MAX_DEPTH + 1) throw new YamlFault(TOO_DEEP)
    const { values, characters } = this.#total
    if (isAlias(node)) {
      const target = anchors.get(node.source)
      if (!target) throw new YamlFault('this alias has no anchor before it; quote a value that starts with "*"', node)
      const size = this.#sizes.get(target)
      if (!size) throw new YamlFault(TOO_DEEP)
      this.targets.set(node, target)
      return this.#add(size.values, size.characters)
    }
    const anchored = isNode(node) && node.anchor ? node : undefined
    if (anchored?.anchor) anchors.set(anchored.anchor, anchored)
    // A pair's key counts as no value.
    this.#add(isPair(node) ? -1 : 1, isScalar(node) ? (node.source?.length ?? 0) : 0)
    for (const child of childrenOf(node)) this.#link(child, anchors, depth + 1)
    if (anchored) {
      this.#sizes.set(anchored, {
        values: this.#total.values - values,
        characters: this.#total.characters - characters,
      })
    }
  }

  #add(values: number, characters: number): void {
    this.#total.values += values
    this.#total.characters += characters
    if (this.#total.values > (this.#reading.maxValues ?? MAX_VALUES) || this.#total.characters > MAX_CHARACTERS) {
      throw new YamlFault('with its aliases expanded, the file holds more than 2,000,000 values or 64 MiB')
    }
  }
}

/** `__proto__` is a key like any other. */
export function define(mapping: Record<string, unknown>, key: string, value: unknown): void {
  if (key === '__proto__')
    Object.defineProperty(mapping, key, { value, enumerable: true, writable: true, configurable: true })
  else mapping[key] = value
}
