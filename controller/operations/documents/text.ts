// Control codes, and the marks that reorder text.
const UNSAFE = /(?![\t\n])[\p{Cc}\u202A-\u202E\u2066-\u2069]/gu
const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`

/** For text from outside, which must not be able to drive the terminal. */
export const escapeControls = (text: string): string => text.replace(/\r\n/g, '\n').replace(UNSAFE, escape)

/** JSON in which the same characters are escaped. */
export const jsonText = (value: unknown, indent = 2): string =>
  JSON.stringify(value, null, indent).replace(UNSAFE, escape)
