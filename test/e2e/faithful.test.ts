// Snapshots, restores and replacements through the command line, by a user who is not root.
import { spawnSync } from 'node:child_process'
import { chownSync, existsSync, mkdirSync, rmSync, statfsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, onTestFinished, test } from 'vitest'
import { IS_ROOT } from '../support/helper.ts'
import { noSqlite, treeOf } from '../support/home.ts'
import { health } from '../support/net.ts'
import { NOBODY, projectWithoutRoot } from '../support/not-root.ts'
import { BASE, codes, echo, kinds } from '../support/project.ts'
import { until } from '../support/until.ts'

const folderOf = (p, name = 'a') => join(p.state, 'local/sandboxes', name, 'root/sandbox')
const notesOf = ({ steps }) => steps.flatMap(({ notes = [] }) => notes)

async function running(spec = {}) {
  const p = await projectWithoutRoot()
  p.declare(echo('a', spec))
  await p.apply()
  return p
}

test('odd files, in the home and beside it, go through a restore, a replace, a destroy and a clone', async () => {
  const snapshots = { exclude: ['downloads'] }
  const p = await running({ snapshots })
  const odd = `echo x | tee report.md closed "$(printf 'caf\\351')"; chmod 000 closed; ln -s /usr/bin/python3 python; mkdir -p d/tmp d/team d/mod; touch d/mod/f; chmod 1777 d/tmp; chmod 2775 d/team; chmod 555 d/mod`
  await p.sh('a', `${odd}; mkdir downloads; touch downloads/x; cd .echo; ${odd}; mkfifo pipe`)
  const before = treeOf(folderOf(p))
  expect(await p.json('snapshot', 'create', 'a')).toMatchObject({ exitCode: 0 })

  await p.sh('a', 'chmod -R u+rwx .; rm -r d caf* .echo/d .echo/python; echo later | tee report.md > .echo/later')
  await p.sh('a', 'chmod 644 downloads/x')
  expect(await p.json('snapshot', 'restore', 'a', '--yes')).toMatchObject({ exitCode: 0 })
  expect(treeOf(folderOf(p))).toEqual(before)

  p.declare(echo('a', { snapshots, resources: { cpu: 1 } }))
  expect(notesOf(await p.apply('--allow-replace'))).toEqual([expect.stringContaining('left out .echo/pipe')])
  expect(treeOf(folderOf(p))).toEqual(before)

  await p.sh('a', `mkdir -p downloads/${`${'n'.repeat(250)}/`.repeat(18)}`)
  expect(await p.json('destroy', 'a', '--yes')).toMatchObject({ exitCode: 0 })
  expect(existsSync(folderOf(p))).toBe(false)
  p.declare(echo('b', { cloneFrom: { sandbox: 'a' } }))
  await p.apply()
  const unnamed = { '.echo': undefined, downloads: undefined, 'downloads/x': undefined }
  expect({ ...treeOf(folderOf(p, 'b')), ...unnamed }).toEqual({ ...before, ...unnamed })
  expect(existsSync(join(folderOf(p, 'b'), 'downloads'))).toBe(false)
})

test.skipIf(!IS_ROOT)('a file that cannot be carried stops a replace, but not a destroy', async () => {
  const p = await running()
  writeFileSync(join(folderOf(p), 'theirs'), 'only here', { mode: 0o600 })
  p.declare(echo('a', { resources: { cpu: 1 } }))
  const refused = await p.json('reconcile', '--allow-replace')
  expect(refused.problems.find(({ severity }) => severity === 'error')).toMatchObject({
    code: 'replace.copy',
    message: expect.stringContaining('/sandbox/theirs'),
  })
  expect([kinds(refused).includes('sandbox.delete'), (await health(BASE)).sandbox]).toEqual([false, 'a'])
  const destroyed = await p.json('destroy', 'a', '--yes')
  expect([destroyed.exitCode, notesOf(destroyed)]).toEqual([
    0,
    expect.arrayContaining([expect.stringContaining('theirs')]),
  ])
})

test.skipIf(noSqlite)('a database that goes bad is loud, and is saved beside the last sound snapshot', async () => {
  const p = await running({ snapshots: { keep: 1 } })
  await p.sh('a', `python3 -c "import sqlite3; sqlite3.connect('.echo/state.db').execute('CREATE TABLE t(n)')"`)
  const [sound] = (await p.json('snapshot', 'create', 'a')).snapshots
  await p.sh('a', 'truncate -s 200 .echo/state.db')
  const loud = { exitCode: 1, problems: [{ code: 'snapshot.failed', message: expect.stringContaining('state.db') }] }
  expect(await p.json('snapshot', 'create', 'a')).toMatchObject(loud)

  p.declare(echo('a', { snapshots: { keep: 1, every: '1s' } }))
  expect(await p.json('reconcile')).toMatchObject(loud)
  expect(await p.condition('a', 'SnapshotsCurrent')).toMatchObject({ status: 'False' })
  expect((await p.json('snapshot', 'list', 'a')).snapshots).toMatchObject([
    { id: sound.id },
    { damaged: true, unsound: ['state.db'] },
  ])
})

const canMount = IS_ROOT && spawnSync('unshare', ['--mount', 'true']).status === 0

test.skipIf(!canMount)('a restore without room leaves the agent running on its home', async () => {
  const disk = { path: '' }
  onTestFinished(() => execa('umount', ['--lazy', disk.path]).then(() => rmSync(disk.path, { recursive: true })))
  const p = await projectWithoutRoot()
  disk.path = `${p.dir}-disk`
  mkdirSync(disk.path)
  await execa('mount', ['-t', 'tmpfs', '-o', `size=16m,uid=${NOBODY},mode=700`, 'none', disk.path])
  mkdirSync(p.state, { mode: 0o700 })
  chownSync(p.state, NOBODY, NOBODY)
  await execa('ln', ['-s', disk.path, join(p.state, 'local')])
  p.declare(echo('a'))
  await p.apply()
  await p.sh('a', 'yes | head -c 4M > .echo/big; echo old > .echo/note')
  await p.run('snapshot', 'create', 'a')
  await p.sh('a', 'echo new > .echo/note')
  const fill = () => {
    const { bavail, bsize } = statfsSync(disk.path)
    writeFileSync(join(disk.path, 'filler'), Buffer.alloc(bavail * bsize - (1 << 20), 1))
  }
  const { pid } = await health(BASE)

  fill()
  const refused = await p.json('snapshot', 'restore', 'a', '--yes')
  expect(refused.problems[0]).toMatchObject({ code: 'restore.failed', message: expect.stringContaining('no room') })
  expect([kinds(refused), (await health(BASE)).pid]).toEqual([['snapshot.check'], pid])

  // The disk fills up after the check.
  rmSync(join(disk.path, 'filler'))
  const run = p.json('snapshot', 'restore', 'a', '--yes')
  await until(() => !existsSync(`/proc/${pid}/cwd`), 60_000, 1)
  fill()
  expect(codes(await run)).toContain('restore.failed')
  expect([(await health(BASE)).sandbox, await p.sh('a', 'cat .echo/note'), p.registry().a.restoring]).toEqual([
    'a',
    'new',
    undefined,
  ])
})
