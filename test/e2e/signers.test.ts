// --allowed-signers, with the real git, ssh-keygen and gpg.
import { readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, onTestFinished, test } from 'vitest'
import { isOnPath } from '../../agents/system/programs.ts'
import { createSandkeeper } from '../../controller/index.ts'
import { specSource } from '../../controller/sources/spec-source.ts'
import { folderWith } from '../support/folder.ts'
import { codes, echo, project } from '../support/project.ts'
import { repositoryFor } from '../support/repository.ts'

async function setUp() {
  const p = project()
  onTestFinished(() => rmSync(p.dir, { recursive: true }))
  const repo = await repositoryFor(p)
  p.declare(echo('a'))
  const keys = folderWith()
  for (const name of ['ours', 'theirs']) await execa('ssh-keygen', ['-t', 'ed25519', '-N', '', '-f', join(keys, name)])
  const publicKey = (name) => readFileSync(join(keys, `${name}.pub`), 'utf8')
  const list = (name) => p.write('signers', `\uFEFF# The team\r\nme@example.com ${publicKey(name).trim()}\r\n`)
  list('ours')
  const commit = async (signer?, format = 'ssh') => {
    await repo.git('config', 'commit.gpgSign', String(signer !== undefined))
    await repo.git('config', 'gpg.format', format)
    await repo.git('config', 'user.signingKey', format === 'ssh' ? join(keys, String(signer)) : signer)
    return repo.commit()
  }
  const request = { git: repo.url, allow: ['local'], allowedSigners: join(p.dir, 'signers') }
  /** The commit in force, and what was said. */
  const pull = async (change = {}) => {
    const source = await specSource({ stateDir: p.state, env: p.env }, { ...request, ...change }, { writes: true })
    const { sandboxes, sourceProblems, problems } = await source._unsafeUnwrap().load()
    return [sandboxes[0]?.commit, ...[...sourceProblems, ...problems].map(({ code, message }) => `${code}: ${message}`)]
  }
  return { p, repo, list, publicKey, commit, request, pull }
}

const said = (pattern) => expect.stringMatching(pattern)
const IN_FORCE = said(/^git.last-good: /)

test('only a commit that a listed key has signed is used, and the last good one stays in force', async () => {
  const { p, repo, list, publicKey, commit, pull } = await setUp()
  const unsigned = await commit()
  expect(await pull({ allowedSigners: undefined })).toEqual([unsigned])
  await commit()
  expect(await pull()).toEqual([undefined, ...Array(2).fill(said(/^git.unverified: .* is not signed$/))])

  const good = await commit('ours')
  expect(await pull()).toEqual([good])
  const refused = await commit()
  expect(await pull()).toEqual([good, said(/is not signed$/), IN_FORCE])
  expect(readdirSync(join(p.state, 'git'), { recursive: true }).join()).not.toContain(`${refused}/specs`)

  await repo.git('checkout', '--orphan', 'other')
  await repo.git('branch', '-M', 'main')
  const theirs = await commit('theirs')
  const stranger = said(/signed by the key SHA256:\S+, which is not among the allowed signers$/)
  expect(await pull()).toEqual([good, stranger, IN_FORCE])
  const [mirror] = readdirSync(join(p.state, 'git'))
  await repo.git('--git-dir', join(p.state, 'git', mirror, 'mirror.git'), 'gc', '--prune=now')
  expect(await pull()).toEqual([good, stranger, IN_FORCE])

  list('theirs')
  expect(await pull()).toEqual([theirs])
  list('ours')
  expect(await pull()).toEqual([undefined, stranger])
  p.write('signers', publicKey('theirs'))
  expect(await pull()).toEqual([undefined, said(/^git.signers: .* lists no signer$/)])
  expect(await pull({ allowedSigners: join(p.dir, 'gone') })).toEqual([undefined, said(/^git.signers: could not read/)])
})

test.skipIf(!isOnPath('gpg'))("a PGP key in the user's keyring is no allowed signer", async () => {
  const { p, repo, commit, pull } = await setUp()
  const options = { env: { HOME: p.dir } }
  onTestFinished(async () => void (await execa('gpgconf', ['--kill', 'gpg-agent'], options)))
  await execa('gpg', ['--batch', '--passphrase', '', '--quick-generate-key', 'me@example.com', 'ed25519'], options)
  await repo.git('verify-commit', await commit('me@example.com', 'openpgp'))
  expect(await pull()).toEqual([undefined, said(/has a PGP or X.509 signature/)])
})

test('a saved plan and the service keep the file, by its whole path', async () => {
  const { p, repo, commit, request } = await setUp()
  const sandkeeper = createSandkeeper({ env: p.env })
  await commit('ours')
  const flags = [...repo.pull, '--allowed-signers', 'signers']
  expect((await p.plan(...flags, '--out', 'plan.json')).exitCode).toBe(0)
  await commit()
  const saved = JSON.parse(readFileSync(join(p.dir, 'plan.json'), 'utf8'))
  expect(await sandkeeper.apply(saved)).toMatchObject({ steps: [], problems: [{ code: 'git.unverified' }] })

  p.env.SOPS_AGE_KEY_FILE = 'key.txt'
  const unit = (await p.run('service', 'print', ...flags)).stdout
  expect(unit).toContain(` --allowed-signers=${request.allowedSigners}\n`)
  expect(unit).toContain(`Environment=SOPS_AGE_KEY_FILE=${p.dir}/key.txt\n`)
  for (const misuse of [{ allowedSigners: 'signers' }, { ...request, allowedSigners: '' }])
    expect(codes(await sandkeeper.validate(misuse))).toEqual(['usage'])
})
