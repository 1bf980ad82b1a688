import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { createSandkeeper } from '../../controller/index.ts'
import { writeFiles } from '../support/packages.ts'
import { codes, echo, project } from '../support/project.ts'

let p, cp
const here = (path) => join(p.dir, path)
const inside = (path) => join(p.state, 'local/sandboxes/a/root', path)
const list = (folder) => fs.readdirSync(folder, { recursive: true }).sort()

beforeAll(async () => {
  p = project()
  p.declare(echo('a'))
  await p.apply()
  cp = createSandkeeper({ env: p.env }).cp
})
afterAll(() => p.close())

test('a folder of several pieces goes in and comes back, with its names, modes, times and links', async () => {
  const large = randomBytes(33 << 20)
  writeFiles(here('tree'), { 'bin/run': '#!/bin/sh', 'é "x"\n/-rf': '', 'large.bin': large })
  fs.writeFileSync(Buffer.from(`${here('tree')}/\xff`, 'latin1'), 'not UTF-8', { mode: 0o600 })
  fs.symlinkSync('bin/run', here('tree/link'))
  fs.utimesSync(here('tree/bin/run'), 1e9, 1e9)

  const events = []
  const sent = await cp(here('tree'), 'a:', { onProgress: (event) => events.push(event) })
  expect(sent).toMatchObject({ destination: 'a:/sandbox/.echo/tree', files: 5, problems: [] })
  expect(events[0]).toMatchObject({ type: 'copying', sandbox: 'a', totalBytes: sent.bytes })
  expect(list(inside('tmp'))).toEqual([])

  const { stdout, stderr } = await p.run('cp', 'a:tree', 'back')
  expect([stdout, stderr.split('\n').at(-1)]).toEqual(['', `Copied 5 files (33.0 MiB) to ${here('back')}`])
  await execa('diff', ['-r', '--no-dereference', here('tree'), here('back')])
  expect(fs.statSync(here('back/bin/run'))).toMatchObject({ mtimeMs: 1e12, mode: 0o100755 & ~process.umask() })
})

test('what comes out holds no link that leads out, no special file and no setuid bit', async () => {
  await p.sh(
    'a',
    `mkdir -p out/sub; cd out; echo x > run; chmod 4755 run; mkfifo pipe
     ln -s /etc absolute; ln -s ../.. sub/up; ln -s .. sub/top; ln -s sub/top/.. around`,
  )
  const result = await p.json('cp', 'a:~/out', 'out')
  expect(codes(result)).toEqual(Array(4).fill('copy.skipped'))
  expect(result.exitCode).toBe(0)
  expect([fs.readdirSync(here('out')), fs.readdirSync(here('out/sub'))]).toEqual([['run', 'sub'], ['top']])
  expect(fs.statSync(here('out/run')).mode & 0o7000).toBe(0)
})

test('a copy that cannot be made says why, and writes nothing', async () => {
  fs.symlinkSync(here('specs'), inside('sandbox/host'))
  const said = async (...paths) => (await cp(...paths)).problems.map(({ code, message }) => `${code} ${message}`).join()
  expect(await said('a:nothing', here('x'))).toMatch(/^copy.failed could not copy a:nothing .*no such file or folder/)
  expect(await said('a:/sandbox/host', here('x'))).toContain('leads out of the sandbox')
  expect(await said(here('specs'), 'a:no/such')).toContain("the destination's folder does not exist")
  expect(await said(here('x'), here('y'))).toMatch(/^usage /)
  expect(await said('a:x', 'a:y')).toMatch(/^usage /)
  expect(await said('b:x', here('x'))).toMatch(/^sandbox.unknown /)
  expect(fs.existsSync(here('x'))).toBe(false)
})

test('an interrupted copy changes nothing', async () => {
  writeFiles(p.dir, { 'big.bin': Buffer.alloc(1 << 20) })
  const stop = new AbortController()
  const result = await cp(here('big.bin'), 'a:', { signal: stop.signal, onProgress: () => stop.abort() })
  expect(result.problems[0].message).toContain('interrupted')
  expect(fs.existsSync(inside('sandbox/.echo/big.bin'))).toBe(false)
  expect(list(inside('tmp'))).toEqual([])
})
