// Scalars of an agent's configuration that JSON data cannot hold: a 19-digit id, a date, the spelling of `1.10`.
import { canonical } from './values.ts'

/** A noncharacter, which Unicode keeps for a program's own use. */
const MARK = '\uFDD0'

/** Stands for a scalar that goes into the file just as it is spelt here, without quotes. */
export const verbatim = (spelling: string): string => `${MARK}${spelling}`

export const spellingOf = (value: unknown): string | undefined =>
  typeof value === 'string' && value.startsWith(MARK) ? value.slice(1) : undefined

/** Formats a configuration value for display in a plan. */
export const shown = (value: unknown): string => canonical(value).replace(/"\uFDD0([^"\\]*)"/g, '$1')
