import { TOKEN_SHAPES } from '../../reconcilers/spec/check-literals.ts'

export const HIDDEN = '[secret]'

/** Shorter values would blot out ordinary words. */
const MIN_LENGTH = 6

/** Hides these values, and whatever looks like a token. */
export function redaction(values: string[]): (text: string) => string {
  const longestFirst = values.filter((value) => value.length >= MIN_LENGTH).sort((a, b) => b.length - a.length)
  return (text) => {
    for (const value of longestFirst) text = text.replaceAll(value, HIDDEN)
    return text.replace(new RegExp(TOKEN_SHAPES, 'g'), HIDDEN)
  }
}
