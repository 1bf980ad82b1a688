// Bounds on a spec file, far above real use, so that a mistake or an attack is refused before it costs much.
import { MAX_DEPTH, TOO_DEEP } from '../../util/yaml/data.ts'

export const MAX_FILE_BYTES = 8 << 20
const MAX_DOCUMENTS = 50_000

const RUNAWAY = new RegExp(`(?:[[{] *|[-?] +){${4 * MAX_DEPTH}}`)

/** Names the limit that the text exceeds, where that shows without parsing. */
export function excessOf(text: string): string | undefined {
  if (text.length < 4 * MAX_DEPTH) return undefined
  if (text.split('\n---', MAX_DOCUMENTS + 2).length > MAX_DOCUMENTS + 1)
    return 'the file holds more than 50,000 documents; split it'
  return RUNAWAY.test(text) ? TOO_DEEP : undefined
}
