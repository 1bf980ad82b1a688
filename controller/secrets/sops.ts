import { resolve } from 'node:path'
import { err, ok, type Result, ResultAsync } from 'neverthrow'
import { mapValues } from '../../reconcilers/model/values.ts'
import { withScratchFile } from '../util/scratch.ts'
import { documentsOf, type Format, unquoted, variableName } from './entries.ts'
import { absent, broken, type Fault } from './fault.ts'
import type { Run } from './program.ts'

const SEE_WHY = 'Run "sops decrypt" on the file to see why.'
const ALTERED = broken('the file was changed without sops', 'Restore it, and change it only with "sops edit".')

const MAC_MISMATCH = 51
const COMMENT_IN_LIST = /^\s*- ENC\[.*,type:comment\]/m
const WRONG_MAC = broken(
  'sops 3.13.2 cannot verify the file, because it computes a wrong MAC for a YAML list that contains a comment',
  'Install sops 3.13.3 or later.',
)

/** By sops's exit status. */
const FAULTS: Record<number, Fault> = {
  25: ALTERED,
  [MAC_MISMATCH]: ALTERED,
  128: absent(
    'sops has no key here that opens the file',
    'For an age key, set SOPS_AGE_KEY or SOPS_AGE_KEY_FILE. "sops decrypt" on the file lists the keys that it tried.',
  ),
}

/** The entries of an encrypted text. sops reads a copy of that text, and the plaintext stays in a pipe. */
export async function decrypt(
  text: string,
  format: Format,
  { run, env: given }: { run: Run; env: NodeJS.ProcessEnv },
): Promise<Result<unknown, Fault>> {
  // The root holds no .sops.yaml, and outlives a watcher. So paths of keys are resolved here.
  const env = mapValues(given, (value, name) => (value && /^SOPS_\w+_FILE$/.test(name) ? resolve(value) : value))
  const ran = await withScratchFile('encrypted', text, (file) => {
    const args = ['--decrypt', '--input-type', format, '--output-type', 'json', file]
    return ResultAsync.fromSafePromise(run('sops', args, { env, cwd: '/' }))
  })
  if (ran.isErr()) return err(broken(ran.error.message))
  if (ran.value.isOk() && ran.value.value.exitCode === MAC_MISMATCH && COMMENT_IN_LIST.test(text)) {
    const version = await run('sops', ['--disable-version-check', '--version'], { env, cwd: '/' })
    if (version.isOk() && /^sops 3\.13\.2\b/.test(version.value.text)) return err(WRONG_MAC)
  }
  return ran.value
    .mapErr((fault) => (fault.kind === 'no-program' ? { ...fault, next: 'Install it; see https://getsops.io' } : fault))
    .andThen(({ exitCode, text: plain }) =>
      exitCode === 0 ? ok(plain) : err(FAULTS[exitCode] ?? broken(`sops ended with exit status ${exitCode}`, SEE_WHY)),
    )
    .andThen((plain) => documentsOf(plain).mapErr(() => broken('what sops printed is not JSON', SEE_WHY)))
    .map(([entries]) => (format === 'dotenv' ? asVariables(entries as Record<string, string>) : entries))
}

/** sops keeps both sides of a dotenv line as they were written. */
const asVariables = (lines: Record<string, string>): Record<string, string> =>
  Object.fromEntries(
    Object.entries(lines).map(([name, value]) => [variableName(name), unquoted(value) ?? value.trim()]),
  )
