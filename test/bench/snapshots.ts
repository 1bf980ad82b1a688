import { statSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { test } from 'vitest'
import { folderWith } from '../support/folder.ts'
import { CLI, echo, testProject } from '../support/project.ts'
import { MIB, ms, ratio, report, ROUNDS, sideBySide, timed } from './measure.ts'
import { fillMixed } from './mixed-home.ts'

test('a snapshot beside tar and gzip', async () => {
  const p = testProject()
  const options = { cwd: p.dir, env: p.env }
  p.declare(echo('a'))
  await p.apply()
  const { home } = await p.status('a')
  fillMixed(home)
  await execa('sync', ['-f', home])

  const script = 'tar -c -C "$0" . | gzip >home.tar.gz && tar -tzf home.tar.gz'
  const [theirs, ours] = await sideBySide(
    [
      () => timed(['bash', '-o', 'pipefail', '-c', script, home], options),
      () => timed([process.execPath, CLI, 'snapshot', 'create', 'a'], options),
    ],
    ROUNDS,
    0,
  )
  const [{ file }] = (await p.json('snapshot', 'list', 'a')).snapshots
  const unpacked = folderWith({})
  await execa('tar', ['-xzf', file, '-C', unpacked])
  await execa('diff', ['-r', join(unpacked, 'data'), home])

  const size = (path) => `${Math.round(statSync(path).size / 2 ** 20)} MiB`
  const figures = `${ms(ours)} for ${size(file)}, ${ratio(ours, theirs)} times tar | gzip with a read back (${ms(theirs)} for ${size(join(p.dir, 'home.tar.gz'))})`
  report(`snapshot of ${MIB} MiB`, figures, '0.5', ours.ms <= 0.5 * theirs.ms)
})
