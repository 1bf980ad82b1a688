import { mkdirSync, mkdtempDisposableSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { ResultAsync } from 'neverthrow'
import { tryAsync, type AsyncResult } from './result.ts'
import { findSnapDirectory } from './snap.ts'

/** Calls `use` with a private temporary directory that the `openshell` program can read, and then removes it. */
export function withScratchDirectory<T>(use: (directory: string) => AsyncResult<T>): AsyncResult<T> {
  return tryAsync('state.io', 'could not create a temporary directory', () => {
    const snapDirectory = findSnapDirectory(process.env)
    if (snapDirectory) mkdirSync(snapDirectory, { recursive: true, mode: 0o700 })
    return mkdtempDisposableSync(join(snapDirectory ?? tmpdir(), 'sandkeeper-'))
  }).andThen(({ path, remove }) => new ResultAsync((async () => use(path))().finally(remove)))
}

/** Calls `use` with a private temporary file, alone in its directory. */
export function withScratchFile<T>(
  name: string,
  content: string,
  use: (file: string) => AsyncResult<T>,
): AsyncResult<T> {
  return withScratchDirectory((directory) => {
    const file = join(directory, name)
    const write = (): void => writeFileSync(file, content, { mode: 0o600 })
    return tryAsync('state.io', 'could not write a temporary file', write).andThen(() => use(file))
  })
}
