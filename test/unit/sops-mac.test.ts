import { execFileSync } from 'node:child_process'
import { ok } from 'neverthrow'
import { expect, test } from 'vitest'
import { programRunner } from '../../controller/secrets/program.ts'
import { decrypt } from '../../controller/secrets/sops.ts'
import { ageKey, HAS_SOPS } from '../support/sops.ts'

const LIST_WITH_COMMENT = 'keys:\n  - first\n  # a comment\n  - second\n'
const WRONG_MAC = /sops 3\.13\.2 .* wrong MAC/

test.skipIf(!HAS_SOPS)(
  'the real sops decrypts a list with a comment, unless it is 3.13.2, which is named',
  async () => {
    const age = ageKey()
    const env = { PATH: process.env.PATH, SOPS_AGE_KEY: age.key }
    const version = execFileSync('sops', ['--disable-version-check', '--version'], { encoding: 'utf8' })
    const result = await decrypt(age.encrypt('s.yaml', LIST_WITH_COMMENT), 'yaml', { run: programRunner(60_000), env })
    if (version.startsWith('sops 3.13.2')) expect(result.error.cause).toMatch(WRONG_MAC)
    else expect(result.value).toEqual({ keys: ['first', 'second'] })
  },
)

test.each([
  ['3.13.2', 'comment', WRONG_MAC],
  ['3.13.2', 'str', /changed without sops/],
  ['3.13.3', 'comment', /changed without sops/],
])('a MAC mismatch from sops %s, for a list with an item of type %s', async (version, type, expected) => {
  const run = async (_, args) =>
    ok(args.includes('--version') ? { exitCode: 0, text: `sops ${version}\n` } : { exitCode: 51, text: '' })
  const text = `keys:\n    - ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:${type}]\n`
  expect((await decrypt(text, 'yaml', { run, env: {} })).error.cause).toMatch(expected)
})
