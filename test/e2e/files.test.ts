import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, test } from 'vitest'
import { health } from '../support/net.ts'
import { BASE, codes, echo, kinds, testProject } from '../support/project.ts'

async function started() {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  const { home } = await p.status('a')
  return { p, at: (path) => join(home, path), read: (path) => readFileSync(join(home, path), 'utf8') }
}

test('we own the keys and files that the spec names, and nothing beside them', async () => {
  const { p, at, read } = await started()
  writeFileSync(at('config.json'), '{ // theirs\n theirs: 1, nested: { theirs: 2 } }')
  writeFileSync(at('SOUL.md'), 'their soul')
  mkdirSync(at('skills'))
  writeFileSync(at('skills/theirs.md'), 'their skill')
  p.write('specs/soul.md', 'our soul')
  p.write('specs/skills/deep/run.sh', 'true', { mode: 0o755 })
  p.write('specs/skills/not-a-spec.yaml', 'apiVersion: sandkeeper/v1\nkind: [')
  const files = { 'SOUL.md': { from: 'soul.md' }, skills: { from: 'skills' } }
  p.declare(echo('a', { files, agentConfig: { nested: { ours: [1] }, only: { ours: true } }, env: { A: 'b' } }))

  expect(kinds(await p.apply())).toEqual([
    'spec.accept',
    'agent.stop',
    'config.write',
    'files.write',
    'agent.start',
    'spec.commit',
  ])
  expect(read('config.json')).toBe(
    '{ // theirs\n theirs: 1, nested: { theirs: 2, "ours": [1] }, "only": {"ours": true} }',
  )
  expect([read('SOUL.md'), statSync(at('skills/deep/run.sh')).mode & 0o777]).toEqual(['our soul', 0o755])

  writeFileSync(at('SOUL.md'), 'edited')
  expect((await p.apply()).steps).toMatchObject([
    { kind: 'files.write', reason: 'a managed file was edited in the sandbox' },
  ])
  writeFileSync(at('config.json'), read('config.json').replace('true', '"their-password"'))
  expect(kinds(await p.apply())).toEqual(['agent.stop', 'config.write', 'agent.start'])
  expect(p.transcript.join()).not.toContain('their-password')

  rmSync(join(p.dir, 'specs/skills'), { recursive: true })
  p.declare(echo('a'))
  await p.apply()
  expect(read('config.json')).toBe('{ // theirs\n theirs: 1, nested: { theirs: 2 } }')
  expect([read('SOUL.md'), read('skills/theirs.md'), existsSync(at('skills/deep'))]).toEqual([
    'their soul',
    'their skill',
    false,
  ])
})

test('no write follows a link that the agent planted', async () => {
  const { p, at, read } = await started()
  p.write('victim/file', '{}')
  p.write('specs/text', 'ours')
  symlinkSync(join(p.dir, 'victim/file'), at('SOUL.md'))
  symlinkSync(join(p.dir, 'victim/file'), at('config.json'))
  symlinkSync(join(p.dir, 'victim'), at('skills'))
  const { pid } = await health(BASE)

  p.declare(echo('a', { files: { 'skills/file': { from: 'text' } } }))
  expect(codes(await p.json('reconcile'))).toEqual(['files.refused'])
  p.declare(echo('a', { agentConfig: { key: 1 } }))
  expect(codes(await p.json('reconcile'))).toEqual(['config.unreadable'])
  expect((await health(BASE)).pid).toBe(pid)
  p.declare(echo('a', { files: { 'SOUL.md': { from: 'text' } } }))
  await p.apply()
  expect([read('SOUL.md'), readFileSync(join(p.dir, 'victim/file'), 'utf8')]).toEqual(['ours', '{}'])
})

test('a rollback gives back the keys and files that the failed spec had taken over', async () => {
  const { p, at, read } = await started()
  writeFileSync(at('config.json'), '{ "mode": "theirs" }')
  writeFileSync(at('SOUL.md'), 'their soul')
  p.write('specs/text', 'ours')
  p.declare(
    echo('a', {
      env: { NODE_OPTIONS: '--bogus' },
      agentConfig: { mode: 'ours' },
      files: { 'SOUL.md': { from: 'text' } },
    }),
  )
  expect(codes(await p.json('reconcile'))).toEqual(['agent.exited', 'spec.stalled'])
  expect([JSON.parse(read('config.json')), read('SOUL.md')]).toEqual([{ mode: 'theirs' }, 'their soul'])
  expect(await p.status('a')).toMatchObject({ ready: true })
  expect(await p.condition('a', 'Stalled')).toMatchObject({ status: 'True', reason: 'RolledBack' })
})

test('any text in env and agentConfig arrives unchanged, and never runs', async () => {
  const { p, read } = await started()
  const text = `$(touch ${p.dir}/ran) \`id\` '"\\ \${HOME} {{port}} \n\t\u2028 é 😀 $& */ </script>`
  p.declare(echo('a', { env: { TEXT: text, go: 'kept' }, agentConfig: { [text]: [text] } }))
  await p.apply()
  const environment = readFileSync(`/proc/${(await health(BASE)).pid}/environ`, 'utf8').split('\0')
  expect(environment).toEqual(expect.arrayContaining([`TEXT=${text}`, 'go=kept']))
  expect(JSON.parse(read('config.json'))).toEqual({ [text]: [text] })
  expect(existsSync(join(p.dir, 'ran'))).toBe(false)
})

test("the manual's Agent document runs", async () => {
  const p = testProject()
  const example = /```yaml\n(apiVersion[^`]*kind: Agent[^`]*)```/.exec(readFileSync('docs/agents.md', 'utf8'))[1]
  p.write('specs/agent.yaml', example.replace('19100-19109', `${BASE + 100}-${BASE + 109}`))
  const { sandboxes } = await p.apply()
  expect(await (await fetch(sandboxes[0].urls.api)).text()).toBe('hello from notes\n')
  expect((await p.plan()).steps).toEqual([])
})

test('nothing that a sandbox says reaches the terminal as a control code', async () => {
  const p = testProject()
  const text = 'before\x1b]0;title\x07\x1b[2J\x9b\r\u202eafter'
  p.declare(echo('a'))
  await p.apply()
  const root = join((await p.status('a')).home, '../..')
  appendFileSync(join(root, 'run/sandkeeper-agent/api.log'), `${text}\n`)
  await execa('mkfifo', [join(root, 'sandbox/.echo', text)])
  for (const words of [
    ['chat', 'a', text],
    ['logs', 'a'],
    ['snapshot', 'create', 'a'],
    ['snapshot', 'verify'],
  ]) {
    for (const format of ['text', 'json']) {
      const { stdout, stderr } = await p.run(...words, '-o', format)
      expect(stdout + stderr).toContain('after')
      expect(stdout + stderr).not.toMatch(/(?![\n\t])[\p{Cc}\u202e]/u)
    }
  }
})
