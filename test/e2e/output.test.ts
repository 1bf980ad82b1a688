// Output that cannot be written.
import { existsSync } from 'node:fs'
import { execa } from 'execa'
import { expect, test } from 'vitest'
import { health } from '../support/net.ts'
import { BASE, CLI, echo, testProject } from '../support/project.ts'

const shell = (p, script) =>
  execa('bash', ['-c', `sandkeeper() { "${process.execPath}" "${CLI}" "$@"; }; ${script}`], {
    cwd: p.dir,
    env: p.env,
    stdin: 'ignore',
    reject: false,
  })

/** One for each way in which a command prints and exits. */
const COMMANDS = ['--version', '--help', 'completion bash', 'status', 'key a', 'events -o json', 'logs a --follow']

test.skipIf(!existsSync('/dev/full'))('a full disk is exit status 1, and cuts no apply short', async () => {
  const p = testProject()
  p.declare(echo('a'))
  for (const command of ['reconcile --dry-run', 'reconcile', ...COMMANDS]) {
    const { exitCode, stderr } = await shell(p, `sandkeeper ${command} > /dev/full`)
    expect([command, exitCode, stderr]).toEqual([command, 1, expect.stringMatching(/write the output: ENOSPC.*$/)])
  }
  expect(await health(BASE)).toBeDefined()
})

test('so is a file that takes only the start of the output', async () => {
  const { exitCode, stderr } = await shell(testProject(), 'ulimit -f 1; sandkeeper --help > help.txt')
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining('could not write the output: EFBIG')])
})

test('a reader that has gone causes no message and no failure', async () => {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  for (const command of COMMANDS) {
    const { exitCode, stderr } = await shell(p, `exec > >(true); wait $!; sandkeeper ${command}`)
    expect([command, exitCode, stderr]).toEqual([command, 0, ''])
  }
})
