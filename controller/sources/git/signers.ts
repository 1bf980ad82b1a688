import { readFileSync } from 'node:fs'
import { err, ok } from 'neverthrow'
import { problem } from '../../../reconcilers/model/problem.ts'
import { type AsyncResult, tryAsync } from '../../util/result.ts'
import { withScratchFile } from '../../util/scratch.ts'
import { decodeText } from '../../util/text.ts'
import { shortCommit } from './commit.ts'
import { git } from './git.ts'

const FORMAT =
  'Each line of that file is an e-mail address and then a public key: "me@example.com ssh-ed25519 AAAA...".'

/** A line that starts with its key names no signer, and ssh-keygen skips it. */
const SIGNER = /^[ \t]*(?!#|(ssh|ecdsa|sk)-\S+ +AAAA)\S.*[ \t]AAAA/m

/** Succeeds only if git finds the commit signed by an ssh key that the file lists. `repository` is a git folder. */
export function verifyCommit(
  repository: string,
  commit: string,
  file: string,
  env: NodeJS.ProcessEnv,
): AsyncResult<void> {
  const unverified = (cause: string): ReturnType<typeof problem> =>
    problem(
      'git.unverified',
      `commit ${shortCommit(commit)} ${cause}`,
      `Push a commit that is signed with an ssh key in ${file}, or add the signer's key there.`,
    )
  const settings = (signers: string): string[] =>
    [
      `gpg.ssh.allowedSignersFile=${signers}`,
      'gpg.minTrustLevel=fully',
      // git would otherwise accept these signatures from any key in the user's keyring.
      'gpg.openpgp.program=false',
      'gpg.x509.program=false',
    ].flatMap((setting) => ['-c', setting])
  const inRepository = (...args: string[]): AsyncResult<string> => git(['--git-dir', repository, ...args], {}, env)

  return tryAsync('git.signers', `could not read the allowed signers in ${file}`, () => decodeText(readFileSync(file)))
    .andThen((text) =>
      SIGNER.test(text)
        ? ok(text.replace(/\r\n?/g, '\n'))
        : err(problem('git.signers', `${file} lists no signer`, FORMAT)),
    )
    .andThen((text) =>
      withScratchFile('signers', text, (signers) =>
        inRepository(...settings(signers), 'verify-commit', commit).orElse(({ message }) =>
          inRepository('cat-file', 'commit', commit).andThen((object) => err(unverified(causeOf(object, message)))),
        ),
      ),
    )
    .map(() => undefined)
}

function causeOf(commitObject: string, gitSays: string): string {
  const kind = /^gpgsig\S* -----BEGIN (\w+)/m.exec(commitObject.split('\n\n', 1)[0] ?? '')?.[1]
  if (kind === undefined) return 'is not signed'
  if (kind !== 'SSH') return 'has a PGP or X.509 signature, and only ssh signatures count'
  const key = /SHA256:[\w+/]+/.exec(gitSays)?.[0]
  return key && gitSays.includes('No principal matched')
    ? `is signed by the key ${key}, which is not among the allowed signers`
    : `has a signature that does not verify; ${gitSays}`
}
