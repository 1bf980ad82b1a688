// A package of each kind, made here, since no test reaches a registry.
import { createHash } from 'node:crypto'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { execa } from 'execa'
import { serve } from './net.ts'

export const PACKAGES = { apt: ['greet-deb'], pip: ['greet-py==1.0'], npm: ['greet-js@1'] }

export function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), content, { mode: 0o755 })
  }
}

/** The one file of the Debian package. */
export const DEB_PROGRAM = '#!/bin/sh\necho hello from apt\n'

/** Makes the folder `wheels` in `dir`. The package has a module and a program. */
export async function makeWheel(dir) {
  const info = 'greet_py-1.0.dist-info'
  writeFiles(join(dir, 'wheel'), {
    'greet_py.py': 'WORD = "hello from pip"\ndef main(): print(WORD)\n',
    [`${info}/METADATA`]: 'Metadata-Version: 2.1\nName: greet-py\nVersion: 1.0\n',
    [`${info}/WHEEL`]: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    [`${info}/entry_points.txt`]: '[console_scripts]\ngreet-py = greet_py:main\n',
    [`${info}/RECORD`]: '',
  })
  mkdirSync(join(dir, 'wheels'))
  const wheel = join(dir, 'wheels/greet_py-1.0-py3-none-any.whl')
  await execa('python3', ['-m', 'zipfile', '-c', wheel, 'greet_py.py', info], { cwd: join(dir, 'wheel') })
}

/** A registry with one package, which has a module and a program. */
export async function mockNpmRegistry(dir) {
  const manifest = { name: 'greet-js', version: '1.0.0', bin: { 'greet-js': 'cli.js' } }
  writeFiles(join(dir, 'package'), {
    'package.json': JSON.stringify(manifest),
    'index.js': 'module.exports = "hello from npm"\n',
    'cli.js': '#!/usr/bin/env node\nconsole.log(require("."))\n',
  })
  await execa('tar', ['-czf', 'greet-js.tgz', 'package'], { cwd: dir })
  const archive = readFileSync(join(dir, 'greet-js.tgz'))
  const integrity = `sha512-${createHash('sha512').update(archive).digest('base64')}`
  const server = await serve(({ url, headers }, response) => {
    if (url === '/greet-js.tgz') return void response.end(archive)
    if (url !== '/greet-js') return [404, { error: 'Not found' }]
    const dist = { tarball: `http://${headers.host}/greet-js.tgz`, integrity }
    return [200, { name: 'greet-js', 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': { ...manifest, dist } } }]
  })
  return { ...server, url: `http://127.0.0.1:${server.port}/` }
}
