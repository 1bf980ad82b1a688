import { randomBytes } from 'node:crypto'
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { CLI, echo, host, RANGES, testProject } from '../support/project.ts'
import { MIB, ms, ratio, report, ROUNDS, sideBySide, timed } from './measure.ts'

/** Half of it is in files of 128 KiB, and half in files of 32 MiB. It compresses to about half. */
function fillWithHex(home) {
  const text = (bytes) => randomBytes(bytes / 2).toString('hex')
  for (let index = 0; index < MIB * 4; index++) {
    mkdirSync(join(home, `notes/${index >> 6}`), { recursive: true })
    writeFileSync(join(home, `notes/${index >> 6}/${index}.md`), text(128 << 10))
  }
  for (let index = 0; index < MIB / 64; index++) writeFileSync(join(home, `upload-${index}`), text(32 << 20))
}

const { SANDKEEPER_TEST_HERMES, SANDKEEPER_TEST_OPENCLAW } = process.env

/** The two agents as `.ci/run` installs them: source, documents and binaries, mostly small. */
async function fillWithPrograms(home) {
  await execa('cp', ['-r', join(SANDKEEPER_TEST_HERMES, '..'), join(home, 'hermes')])
  await execa('cp', ['-r', join(SANDKEEPER_TEST_OPENCLAW, '../lib'), join(home, 'openclaw')])
}

test('backups beside restic, of random hex digits', () => measure(fillWithHex))
test.runIf(SANDKEEPER_TEST_HERMES && SANDKEEPER_TEST_OPENCLAW)('backups beside restic, of installed programs', () =>
  measure(fillWithPrograms),
)

async function measure(fill) {
  const p = testProject({ env: { RESTIC_PASSWORD: 'the-repository-password' } })
  const [empty, repository] = [join(p.dir, 'empty'), join(p.dir, 'repository')]
  const options = { cwd: p.dir, env: p.env }
  await execa('restic', ['init', '--repo', empty], options)
  const reset = async () => {
    for (const folder of [repository, join(p.state, 'repositories'), join(p.dir, '.cache')])
      rmSync(folder, { recursive: true, force: true })
    await execa('cp', ['-r', empty, repository])
  }
  await reset()
  const backup = { repository, password: { fromEnv: 'RESTIC_PASSWORD' } }
  p.write('specs/host.yaml', stringify(host({ runtime: 'local', portRanges: RANGES, backup })))
  p.declare(echo('a'))
  await p.apply()
  await p.run('chat', 'a', 'hello')
  const { home } = await p.status('a')
  await fill(home)
  await execa('sync', ['-f', home])

  // GNU time would give the largest of the controller, the helper and restic.
  p.write(
    'peak.cjs',
    `process.on('exit', () => require('fs').writeFileSync('peak', String(process.resourceUsage().maxRSS)))`,
  )
  const sandkeeper = async (...args) => ({
    ...(await timed([process.execPath, '--require', './peak.cjs', CLI, 'backup', ...args], options)),
    mib: Number(readFileSync(join(p.dir, 'peak'), 'utf8')) / 1024,
  })
  const sides = [
    () => timed(['restic', 'backup', '--quiet', '--repo', repository, home], options),
    () => sandkeeper('create', 'a'),
  ]
  const [theirs, ours] = await sideBySide(
    sides.map((side) => () => reset().then(side)),
    ROUNDS,
    0,
  )
  const figures = `${ms(ours)}, ${ratio(ours, theirs)} times restic backup of the folder (${ms(theirs)})`
  report(
    `first backup of ${parseInt((await execa('du', ['-sm', '--apparent-size', home])).stdout)} MiB`,
    figures,
    '1.5',
    ours.ms <= 1.5 * theirs.ms,
  )

  await p.run('chat', 'a', 'one more thing')
  const second = await sandkeeper('create', 'a')
  const { backups } = await p.json('backup', 'list', 'a')
  expect(backups).toHaveLength(2)
  const [before, added] = backups.map(({ addedBytes }) => addedBytes)
  const stored = `${(added / 2 ** 20).toFixed(2)} MiB, ${((100 * added) / before).toFixed(2)}% of the first, in ${ms(second)}`
  report('second backup, after one chat', stored, '1%', added < before / 100)
  const peak = Math.max(ours.mib, second.mib)
  report("the controller's memory in a backup", `${Math.round(peak)} MiB`, '200 MiB', peak < 200)
}
