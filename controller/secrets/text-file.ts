import { readFileSync, statSync } from 'node:fs'
import { err, ok, type Result } from 'neverthrow'
import { errorCode } from '../../agents/shared/errors.ts'
import { decodeText } from '../util/text.ts'
import { absent, broken, type Fault } from './fault.ts'

export const MAX_FILE_BYTES = 1 << 20

/** The text of a file of secrets, without a byte order mark. */
export function readText(file: string): Result<string, Fault> {
  try {
    const stats = statSync(file)
    if (!stats.isFile()) return err(broken('it is not a regular file'))
    return stats.size > MAX_FILE_BYTES
      ? err(broken('the file is larger than 1 MiB'))
      : ok(decodeText(readFileSync(file)))
  } catch (error) {
    const code = errorCode(error)
    return err(
      code === 'ENOENT'
        ? absent('the file does not exist', 'Paths are relative to the file that names them.')
        : absent(`the file cannot be opened (${code})`),
    )
  }
}

/** The same for a file of entries, whose line ends are no part of a value. */
export const readLines = (file: string): Result<string, Fault> =>
  readText(file).map((text) => text.replace(/\r\n?/g, '\n'))
