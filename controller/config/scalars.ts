// What an agent's parser makes of an unquoted scalar, and how to write one so that it has only one reading.
import { spellingOf, verbatim } from '../../reconcilers/model/verbatim.ts'

// The types of YAML 1.1, as far as PyYAML knows them.
const NULL = /^(~|null|Null|NULL|)$/
const TRUE = /^(yes|Yes|YES|true|True|TRUE|on|On|ON)$/
const FALSE = /^(no|No|NO|false|False|FALSE|off|Off|OFF)$/
const INTEGER = /^[-+]?(0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(:[0-5]?\d)*)$/
const FLOAT = /^([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?$|^[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*$/
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/
const TIME = /^\d{4}-\d\d-\d\d$|^\d{4}-\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?$/

export function readYaml11(source: string): unknown {
  if (NULL.test(source)) return null
  if (TRUE.test(source) || FALSE.test(source)) return TRUE.test(source)
  if (NOT_FINITE.test(source)) return verbatim(source.replace('+', '').toLowerCase())
  if (TIME.test(source)) return verbatim(source)
  const isInteger = INTEGER.test(source)
  if (!isInteger && !FLOAT.test(source)) return source
  const sign = source.startsWith('-') ? -1 : 1
  const locations = source.replace(/[-+]?/, '').replaceAll('_', '').split(':')
  if (!isInteger) return finite(sign * locations.reduce((sum, place) => sum * 60 + Number(place), 0), source)
  const digits =
    locations.length > 1 ? locations : locations.map((place) => place.replace(/^0(?=\d)/, '0o').replace(/^0[bx]$/, '0'))
  return exact(BigInt(sign) * digits.reduce((sum, place) => sum * 60n + BigInt(place), 0n))
}

/** A number in JSON5 or in YAML 1.2. */
export function readNumber(source: string): unknown {
  const [, sign, digits = ''] = /^([-+]?)(\d+|0[xXo][\da-fA-F]+)$/.exec(source) ?? []
  return digits ? exact(BigInt(digits) * (sign === '-' ? -1n : 1n)) : finite(Number(source), source)
}

const exact = (whole: bigint): unknown =>
  String(Number(whole)) === String(whole) ? Number(whole) : verbatim(String(whole))
const finite = (value: number, source: string): unknown => (Number.isFinite(value) ? value : verbatim(source))

/** Characters that Python's YAML reader refuses or takes for line breaks, and that JSON5 warns of. */
export const escapeOdd = (text: string): string =>
  text.replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (odd) => `\\u${odd.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )

export const jsonScalar = (value: unknown): string => spellingOf(value) ?? escapeOdd(JSON.stringify(value))

export function yamlScalar(value: unknown, inFlow = false): string {
  // In YAML 1.1 an exponent needs a point before it.
  if (typeof value === 'number') return String(value).replace(/^(-?\d+)e/, '$1.0e')
  const isWord =
    typeof value === 'string' &&
    (inFlow ? /^[A-Za-z][\w./-]*$/ : /^[A-Za-z][\w./:-]*(?<!:)$/).test(value) &&
    // Other readers of YAML 1.1 take these for booleans and numbers too.
    !/^([yn]|e-?\d+)$/i.test(value)
  return isWord && readYaml11(value) === value ? value : jsonScalar(value)
}
