import { cpSync, existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, test } from 'vitest'
import { health } from '../support/net.ts'
import { BASE, CLI, echo, testProject } from '../support/project.ts'
import { ask, startUi } from '../support/web.ts'

test('the files that the package ships are enough to run an agent, and to serve the web page', async () => {
  const p = testProject()
  const { files, bin } = JSON.parse(readFileSync('package.json', 'utf8'))
  for (const path of ['package.json', ...files].filter(existsSync))
    cpSync(path, join(p.dir, 'installed', path), { recursive: true })
  p.declare(echo('a'))
  await execa(join(p.dir, 'installed', bin.sandkeeper), ['reconcile'], { cwd: p.dir, env: p.env })
  expect(await health(BASE)).toMatchObject({ sandbox: 'a' })

  const spawn = (args) => execa(join(p.dir, 'installed', bin.sandkeeper), args, { env: p.env })
  const { url } = await startUi({ spawn })
  const named = (await ask(url)).body.match(/(?<=(?:src|href)=")[^"]+/g)
  expect(await Promise.all(named.map(async (path) => (await ask(url + path)).status))).toEqual([200, 200, 200])
})

test('the stack trace of a crash names source files', async () => {
  const p = testProject()
  p.write('fault.cjs', "process.stdout.write = () => { throw new Error('a fault') }")
  const crashed = await execa(process.execPath, ['-r', join(p.dir, 'fault.cjs'), CLI, '--version'], { reject: false })
  const line =
    readFileSync('controller/cli/main.ts', 'utf8')
      .split('\n')
      .findIndex((each) => each.includes('parseAsync')) + 1
  expect(crashed.exitCode).toBe(1)
  expect(crashed.stderr).toContain('Error: a fault')
  expect(crashed.stderr).toContain(`controller/cli/main.ts:${line}:`)
})
