// Small helpers for plain JSON data.
import { hash } from 'node:crypto'

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

export const compare = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0)

/** JSON with sorted keys, so that equal data gives equal text. */
export function canonical(value: unknown): string {
  if (typeof value === 'string') return quoted(value)
  if (typeof value !== 'object' || value === null) return JSON.stringify(value ?? null)
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`
  let text = ''
  for (const key of Object.keys(value).sort()) {
    const inner = (value as Record<string, unknown>)[key]
    if (inner !== undefined) text += `${text && ','}${quoted(key)}:${canonical(inner)}`
  }
  return `{${text}}`
}

/** Most text needs no escape, and the test costs far less than the call. */
const quoted = (text: string): string => (/^[\w ./:*-]*$/.test(text) ? `"${text}"` : JSON.stringify(text))

/** Equal as JSON, where a key that is undefined is no key. */
export function same(a: unknown, b: unknown): boolean {
  if (a === b) return true
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((item, index) => same(item, b[index]))
  if (!isObject(a) || !isObject(b)) return (a ?? null) === (b ?? null)
  const agrees = (key: string): boolean =>
    (a[key] === undefined) === (getOwn(b, key) === undefined) && same(a[key], getOwn(b, key))
  return Object.keys(a).every(agrees) && Object.keys(b).every((key) => b[key] === undefined || Object.hasOwn(a, key))
}

/** Memoizes by object identity. `compute` must be pure, and its argument must never be mutated. */
export function weakMemoize<A extends object, T>(compute: (from: A) => T): (from: A) => T {
  const results = new WeakMap<A, T>()
  return (from) => {
    if (!results.has(from)) results.set(from, compute(from))
    return results.get(from) as T
  }
}

/** 32 hex digits of the SHA-256 of the value's canonical JSON. Digests are stored, so this must not change. */
export const digestOf = (value: unknown): string => hash('sha256', canonical(value)).slice(0, 32)

export const unique = <T>(items: Iterable<T>): T[] => [...new Set(items)]

export function mapValues<A, B>(record: Record<string, A>, change: (value: A, key: string) => B): Record<string, B> {
  // The copy has every key as its own already, so that setting `__proto__` sets no prototype.
  const changed = { ...record } as Record<string, unknown>
  for (const key of Object.keys(record)) changed[key] = change(record[key] as A, key)
  return changed as Record<string, B>
}

export const without = <T>(record: Record<string, T>, key: string): Record<string, T> =>
  Object.fromEntries(Object.entries(record).filter(([name]) => name !== key))

/** Looks up an own property, so that a user-chosen name such as `constructor` finds nothing inherited. */
export const getOwn = <T>(record: Record<string, T> | undefined, key: string): T | undefined =>
  record && Object.hasOwn(record, key) ? record[key] : undefined

export const valueAt = (data: unknown, path: string[]): unknown =>
  path.reduce((inner, key) => (isObject(inner) ? getOwn(inner, key) : undefined), data)

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }

/** Converts a duration such as `30s` or `6h`. NaN for an unknown unit. */
export const milliseconds = (duration: string): number =>
  parseInt(duration) * (UNIT_MS[duration.replace(/^\d+/, '')] ?? NaN)
