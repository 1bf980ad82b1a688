// A file's name is any bytes. Here it is text, in which each byte that is not UTF-8 stands as a lone surrogate.
import { isUtf8 } from 'node:buffer'
import { posix } from 'node:path'

const ESCAPE = 0xdc00
const ESCAPED = /([\udc80-\udcff])/u

export const isText = (name: string): boolean => !ESCAPED.test(name)

export function decodeName(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString()
  let name = ''
  for (let at = 0; at < bytes.length;) {
    const length = [1, 2, 3, 4].find((each) => isUtf8(bytes.subarray(at, at + each)))
    name += length ? bytes.toString('utf8', at, at + length) : String.fromCharCode(ESCAPE + bytes.readUint8(at))
    at += length ?? 1
  }
  return name
}

export function encodeName(name: string): Buffer {
  if (isText(name)) return Buffer.from(name)
  const pieces = name.split(ESCAPED)
  return Buffer.concat(
    pieces.map((piece, at) => (at % 2 ? Buffer.of(piece.charCodeAt(0) - ESCAPE) : Buffer.from(piece))),
  )
}

/** A name for a terminal: invalid bytes and control characters are escaped, and a very long text loses its middle. */
export function printable(text: string): string {
  const short = text.length > 400 ? `${text.slice(0, 200)}...${text.slice(-180)}` : text
  return short.replace(/[\p{Cc}\p{Cs}]/gu, (odd) => `\\x${(odd.charCodeAt(0) & 0xff).toString(16).padStart(2, '0')}`)
}

/** A folder is within itself. */
export const isWithin = (folder: string, path: string): boolean => `${path}/`.startsWith(`${folder}/`)

/** Tests whether a path is one of these, or lies below one. */
export function among(paths: Iterable<string>): (path: string) => boolean {
  const all = new Set(paths)
  const has = (path: string): boolean => all.has(path) || (posix.dirname(path) !== path && has(posix.dirname(path)))
  return (path) => all.size > 0 && has(path)
}
