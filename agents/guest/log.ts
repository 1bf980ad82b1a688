import * as fs from 'node:fs'
import { enter, withFile } from './no-follow.ts'
import { RUN_FOLDER } from '../shared/layout.ts'
import type { Reply, Requests } from '../shared/protocol.ts'

export const ROTATE_BYTES = 8 << 20
const READ_BYTES = 1 << 20
const QUOTE_BYTES = 1 << 16

export const logPath = (name: string): string => `${RUN_FOLDER}/${name}.log`

export function openLog(name: string): number {
  enter(RUN_FOLDER, { create: true })
  const file = `${name}.log`
  const old = fs.lstatSync(file, { throwIfNoEntry: false })
  if (old && (!old.isFile() || old.nlink > 1 || old.size > ROTATE_BYTES)) fs.renameSync(file, `${file}.1`)
  const { O_WRONLY, O_APPEND, O_CREAT, O_NOFOLLOW } = fs.constants
  return fs.openSync(file, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW, 0o600)
}

/** Up to `most` bytes from the end, and none before `from`. A file that is shorter than that was emptied since. */
function tail(path: string, most: number, from = 0): { bytes: Buffer; start: number } {
  const found = withFile(path, (fd, { size }) => {
    const start = Math.max(from <= size ? from : 0, size - most, 0)
    const buffer = Buffer.alloc(size - start)
    return { bytes: buffer.subarray(0, fs.readSync(fd, buffer, { position: start })), start }
  })
  return found ?? { bytes: Buffer.alloc(0), start: 0 }
}

/** The last `lines` lines, or with `from` the whole lines that were added since an earlier reply's `next`. */
export function readLog({ name, lines, from }: Requests['log']): Reply<'log'> {
  const { bytes, start } = tail(logPath(name), READ_BYTES, from)
  if (from !== undefined) {
    const end = bytes.lastIndexOf('\n') + 1
    return { text: bytes.toString('utf8', 0, end), next: start + end }
  }
  const all = Buffer.concat([rotated(name, READ_BYTES - bytes.length), bytes])
    .toString()
    .split(/(?<=\n)/)
  return { text: all.slice(Math.max(0, all.length - lines)).join(''), next: start + bytes.length }
}

/** The previous log, which a launch renamed, may not be a regular file. */
function rotated(name: string, most: number): Buffer {
  try {
    return tail(`${logPath(name)}.1`, most).bytes
  } catch {
    return Buffer.alloc(0)
  }
}

/** The end of what one launch wrote. It starts with a whole line, since half of a secret would not be recognised. */
export function logSince(name: string, from: number | undefined): string {
  try {
    if (from === undefined) return ''
    const { bytes, start } = tail(logPath(name), QUOTE_BYTES, from)
    return start === from || start === 0 ? bytes.toString() : bytes.toString().replace(/^[^\n]*/, '')
  } catch {
    return ''
  }
}
