// The seam for secret sources: one function for each kind of reference that a spec can hold.
import { err, ok, type Result } from 'neverthrow'
import type { SecretReference } from '../../reconcilers/spec/fields/secret.ts'
import { expandHome, resolvePath } from '../util/paths.ts'
import { entriesOf, entryAt } from './entries.ts'
import { absent, broken, type Fault, NO_TERMINAL } from './fault.ts'
import type { SecretMemory } from './memory.ts'
import type { Run } from './program.ts'
import { isSopsDocument, parseSopsFile } from './sops-file.ts'
import { readLines, readText } from './text-file.ts'

/** On a Host's `fromCommand`, the folder of the Host's file. No spec can set it. */
export const COMMAND_FOLDER = Symbol('folder')

/** Where a command runs: in the folder of the file that names it. `folder` is the Sandbox's. */
export const commandFolder = (from: SecretReference, folder: string): string =>
  (Reflect.get(from, COMMAND_FOLDER) as string | undefined) ?? folder

export interface Surroundings {
  env: NodeJS.ProcessEnv
  run: Run
  memory: SecretMemory
  /** These two do their work once for each file. */
  linesOf: typeof readLines
  entriesOf: typeof entriesOf
}

export interface RawValue {
  text: string
  /** Set where the source may have changed since it was asked. It is the same for as long as it is not asked again. */
  asOf?: number
}

type Reading = Result<RawValue, Fault>

/** `folder` is that of the file that holds the reference. A new kind of reference does not compile without a line here. */
export async function readSource(from: SecretReference, folder: string, within: Surroundings): Promise<Reading> {
  if ('fromEnv' in from) return fromEnv(within.env[from.fromEnv])
  if ('fromCommand' in from) return fromCommand(from.fromCommand, commandFolder(from, folder), within)
  if ('fromSops' in from) return fromSops(resolvePath(folder, from.fromSops), from.key, within)
  const file = resolvePath(folder, from.fromFile)
  return (from.key === undefined ? readText(file) : fromEntry(file, from.key, within)).map((text) => ({ text }))
}

const fromEnv = (text: unknown): Reading =>
  typeof text === 'string' ? ok({ text, asOf: 0 }) : err(absent('the variable is not set'))

const CHECK_KEY = 'Correct the key, or the file.'

const fromEntry = (file: string, key: string, within: Surroundings): Result<string, Fault> =>
  within
    .linesOf(file)
    .andThen((text) => within.entriesOf(text).mapErr((cause) => broken(cause, 'Correct the file.')))
    .andThen((entries) =>
      isSopsDocument(entries) || entryAt(entries, 'sops_mac').isOk()
        ? err(broken('sops has encrypted the file', 'Write fromSops in place of fromFile.'))
        : entryAt(entries, key).mapErr((cause) => broken(cause, CHECK_KEY)),
    )

async function fromSops(file: string, key: string, within: Surroundings): Promise<Reading> {
  const text = within.linesOf(file)
  if (text.isErr()) return err(text.error)
  const parsed = parseSopsFile(text.value)
  if (parsed.isErr()) return err(broken(parsed.error))
  const ask = async (): Promise<Result<unknown, Fault>> =>
    (await import('./sops.ts')).decrypt(text.value, parsed.value.format, within)
  return (await within.memory.once(`sops ${text.value}`, ask, { isFinal: true }).result)
    .andThen((entries) => entryAt(entries, key).mapErr((cause) => broken(cause, CHECK_KEY)))
    .map((value) => ({ text: value }))
}

async function fromCommand([program = '', ...args]: string[], cwd: string, within: Surroundings): Promise<Reading> {
  if (program === '') return err(broken('it names no program'))
  const { result, serial } = within.memory.once(JSON.stringify([cwd, program, args]), async () => {
    const ran = await within.run(expandHome(program), args, { cwd, env: within.env })
    return ran.andThen(({ exitCode, text }) =>
      exitCode === 0 ? ok(text) : err(broken(`${program} ended with exit status ${exitCode}`, NO_TERMINAL)),
    )
  })
  return (await result).map((text) => ({ text, asOf: serial }))
}
