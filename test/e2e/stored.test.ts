// What a release has stored must open in every later one. So an archive in `stored/` is never made anew.
import { readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { execa } from 'execa'
import { expect, test } from 'vitest'
import { health } from '../support/net.ts'
import { testProject } from '../support/project.ts'

// The agent was told "first", had a snapshot taken, and was told "second". Then its replacement was killed after the delete.
test('a state folder of version 1 finishes its replacement, and keeps its port, key, secret, events and snapshot', async () => {
  const p = testProject({ hostSpec: null })
  await execa('tar', ['-xzf', resolve('test/e2e/stored/version-1.tar.gz')], { cwd: p.dir })
  const key = readFileSync(join(p.state, 'sandboxes/a/server-key'), 'utf8')
  const memory = () => p.sh('a', 'cat .echo/memory.jsonl')
  expect((await p.json('events', 'a')).events.at(-1).kind).toBe('sandbox.delete')

  expect((await p.apply('--take-over')).sandboxes).toMatchObject([{ ready: true, ports: { api: 20990 } }])
  expect([await memory(), (await p.run('key', 'a')).stdout]).toEqual(['"first"\n"second"', key])
  expect(readFileSync(`/proc/${(await health(20990)).pid}/environ`, 'utf8')).toContain('A=stored-test-value\0')

  const [{ id }] = (await p.json('snapshot', 'list', 'a')).snapshots
  expect(await p.json('snapshot', 'restore', 'a', id, '--yes')).toMatchObject({ exitCode: 0 })
  expect(await memory()).toBe('"first"')
})
