import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { execa } from 'execa'
import { expect, test } from 'vitest'
import { health } from '../support/net.ts'
import { BASE, codes, echo, kinds, RANGES, testProject } from '../support/project.ts'

const memory = (p, name) => p.sh(name, 'cat .echo/memory.jsonl')

test('a snapshot is private, restores by hand, by id and on another host, and keeps to its retention', async () => {
  const p = testProject({ hostSpec: { runtime: 'local', portRanges: RANGES, snapshotDir: '../backups' } })
  p.declare(echo('a', { snapshots: { keep: 2 }, agentConfig: { ours: 'old', gone: 1 } }))
  await p.apply()
  const taken = []
  for (const word of ['one', 'two', 'three']) {
    await p.run('chat', 'a', word)
    taken.push(...(await p.json('snapshot', 'create', 'a')).snapshots)
  }
  expect((await p.json('snapshot', 'list', 'a')).snapshots).toEqual(taken.slice(1))
  const { id, file } = taken[1]
  expect([dirname(file), fs.statSync(file).mode & 0o777]).toEqual([join(p.dir, 'backups/a'), 0o600])
  expect((await execa('tar', ['-xzOf', file, 'data/memory.jsonl'])).stdout).toBe('"one"\n"two"')

  p.declare(echo('a', { agentConfig: { ours: 'new' } }))
  await p.apply()
  expect(codes(await p.json('snapshot', 'restore', 'a', id))).toEqual(['consent.needed'])
  expect(await p.json('snapshot', 'restore', 'a', id, '--yes')).toMatchObject({
    exitCode: 0,
    sandboxes: [{ ready: true }],
  })
  expect([await memory(p, 'a'), JSON.parse(await p.sh('a', 'cat .echo/config.json'))]).toEqual([
    '"one"\n"two"',
    { ours: 'new' },
  ])

  const other = testProject()
  other.declare(echo('b'))
  await other.apply()
  await other.run('snapshot', 'restore', 'b', '--from', file, '--yes')
  expect([await memory(other, 'b'), (await health(BASE + 1)).sandbox]).toEqual(['"one"\n"two"', 'b'])

  fs.truncateSync(file, 100)
  expect(codes(await p.json('snapshot', 'verify', 'a'))).toEqual(['snapshot.corrupt'])
  expect(await p.json('snapshot', 'restore', 'a', id, '--yes')).toMatchObject({
    problems: [{ code: 'snapshot.corrupt' }],
  })
  await p.run('snapshot', 'delete', 'a', id)
  expect(await p.json('snapshot', 'verify')).toMatchObject({ exitCode: 0, snapshots: [{}, {}] })
})

test('a stopped sandbox is captured without its agent, and a backup that misses one says which', async () => {
  const p = testProject()
  p.declare(echo('a', { running: false }), echo('b'))
  await p.apply()
  p.write('state/snapshots/b', 'not a folder')
  const result = await p.json('snapshot', 'create', '--all')
  expect(result).toMatchObject({ exitCode: 1, missed: ['b'], snapshots: [{ sandbox: 'a' }] })
  expect(kinds(result, 'a')).toEqual(['sandbox.start', 'snapshot.create', 'sandbox.stop'])
})

test('--prune takes a snapshot that outlives the sandbox, honours protect, and refuses an empty or invalid folder', async () => {
  const p = testProject()
  p.declare(echo('a'), echo('b', { protect: true }), echo('c'))
  await p.apply()
  await p.run('chat', 'a', 'last words')
  p.declare()
  fs.rmSync(join(p.dir, 'specs/fleet.yaml'))
  expect(codes(await p.json('reconcile', '--prune'))).toEqual(['prune.empty'])
  p.declare(echo('c', { bogus: 1 }))
  expect(await p.json('reconcile', '--prune')).toMatchObject({ exitCode: 1, steps: [] })

  p.declare(echo('c'))
  expect((await p.plan('--prune')).steps.filter(({ destructive }) => destructive)).toMatchObject([{ sandbox: 'a' }])
  await p.apply('--prune')
  expect(Object.keys(p.registry())).toEqual(['b', 'c'])
  p.declare(echo('b'), echo('c'), echo('again', { cloneFrom: { sandbox: 'a' } }))
  await p.apply()
  expect(await memory(p, 'again')).toBe('"last words"')
})

test('a replacement carries the whole workspace, links and modes too, and an emptied Host file is an error', async () => {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  await p.sh(
    'a',
    'mkdir -p "work/é x"; echo secret > .echo/.env; echo hi > work/run; chmod 750 work/run; ln -s /usr/bin/env work/link',
  )
  p.declare(echo('a', { resources: { cpu: 1 }, readOnlyConfig: true }))
  expect(codes(await p.apply('--allow-replace'))).toContain('config.no-root')
  expect(await p.sh('a', 'cat .echo/.env; stat -c %a work/run; readlink work/link; ls -A . work')).toBe(
    'secret\n750\n/usr/bin/env\n.:\n.echo\nwork\n\nwork:\nlink\nrun\né x',
  )
  expect(fs.readdirSync(join(p.state, 'sandboxes/a'))).not.toContain('carry.tar.gz')

  p.write('specs/host.yaml', '')
  expect(codes(await p.json('reconcile'))).toEqual(['spec.emptied'])
})
