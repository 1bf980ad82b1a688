import { err, ok, ResultAsync } from 'neverthrow'
import { problem, type Problem, warning } from '../../reconcilers/model/problem.ts'
import { referenceOf, type SecretReference } from '../../reconcilers/spec/fields/secret.ts'
import { type AsyncResult, memoize } from '../util/result.ts'
import { entriesOf } from './entries.ts'
import { absent, broken, type Fault } from './fault.ts'
import { SecretMemory } from './memory.ts'
import { type RawValue, readSource, type Surroundings } from './sources.ts'
import { readLines } from './text-file.ts'

/** Reads the secrets of one run. It decrypts each file once, and runs each command once. */
export interface SecretReader {
  /**
   * The value, without trailing line ends. `folder` is where a relative path starts; a Host's references need none.
   * The problem names the reference and the cause, and never holds a value. It is a warning where this shell only lacks
   * a variable, a file, a key or sops, and an error where the source fails.
   */
  read(from: SecretReference, folder?: string): AsyncResult<string>
  /** The same, with the age of the value. */
  reading(from: SecretReference, folder?: string): AsyncResult<RawValue>
}

export interface ReaderOptions {
  /** A watcher's, which outlasts one reading of the specs. */
  memory?: SecretMemory
  /** Once aborted, programs are killed. */
  signal?: AbortSignal
  /** For each program. */
  timeoutMs?: number
}

const MAX_VALUE_BYTES = 64 << 10

export function secretReader(env: NodeJS.ProcessEnv, options: ReaderOptions = {}): SecretReader {
  const { memory = new SecretMemory(), signal, timeoutMs = 30_000 } = options
  const runner = memoize(async () => (await import('./program.ts')).programRunner(timeoutMs, signal))
  const within: Surroundings = {
    env,
    memory,
    run: async (...call) => (await runner())(...call),
    linesOf: memoize(readLines),
    entriesOf: memoize(entriesOf, String),
  }
  const reading: SecretReader['reading'] = (from, folder = '/') =>
    new ResultAsync(readSource(from, folder, within))
      .andThen(({ text, asOf }) => {
        const value = text.replace(/(?<![\r\n])[\r\n]+$/, '')
        const flaw = flawOf(value, from)
        return flaw ? err(isPlain(from) ? absent(flaw) : broken(flaw)) : ok({ text: value, asOf })
      })
      .mapErr((fault) => problemOf(from, fault))
  return { reading, read: (from, folder) => reading(from, folder).map(({ text }) => text) }
}

/** A variable or a whole file. Many shells lack these, so that alone is never an error. */
export const isPlain = (from: SecretReference): boolean =>
  'fromEnv' in from || ('fromFile' in from && from.key === undefined)

function flawOf(value: string, from: SecretReference): string | undefined {
  if (value === '') return 'the value is empty'
  if (value.includes('\0')) return 'the value holds a NUL'
  return !('fromEnv' in from) && Buffer.byteLength(value) > MAX_VALUE_BYTES
    ? 'the value is larger than 64 KiB'
    : undefined
}

function problemOf(from: SecretReference, { kind, cause, next }: Fault): Problem {
  const message = `could not read the secret ${referenceOf(from)}: ${cause}`
  if (kind === 'absent' || isPlain(from)) return warning('secret.unreadable', message, next)
  if (kind === 'no-program' && 'fromSops' in from) return warning('program.missing', message, next)
  return problem('secret.failed', message, next)
}
