// The real npm and the real prepare script, on a small package whose build tools need no registry.
import { lstatSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, test } from 'vitest'
import { testProject } from '../support/project.ts'

test('npm install --global from a git URL builds the package with its development dependencies', async () => {
  const p = testProject({ hostSpec: null })
  const [repository, prefix] = [join(p.dir, 'repository'), join(p.dir, 'prefix')]
  const { name, type, bin, scripts } = JSON.parse(readFileSync('package.json', 'utf8'))
  const manifest = { name, type, bin, version: '1.0.0', files: ['dist'], scripts: { prepare: scripts.prepare } }
  p.write('repository/package.json', JSON.stringify({ ...manifest, devDependencies: { esbuild: 'file:tools' } }))
  p.write('repository/prepare.js', readFileSync('prepare.js'))
  p.write('repository/.gitignore', 'node_modules\n')
  p.write('repository/tools/package.json', JSON.stringify({ name: 'esbuild', version: '1.0.0', bin: { tsc: 'tsc' } }))
  p.write('repository/tools/tsc', '#!/bin/sh\ntouch dist/index.d.ts\n', { mode: 0o755 })
  p.write('repository/tools/index.js', "exports.program = '#!/bin/sh\\necho built\\n'")
  p.write(
    'repository/build.js',
    `import { mkdirSync, writeFileSync } from 'node:fs'
    import { program } from 'esbuild'
    mkdirSync('dist', { recursive: true })
    writeFileSync('${bin.sandkeeper}', program)`,
  )
  const run = execa({ cwd: repository, env: { ...p.env, npm_config_offline: 'true' }, extendEnv: false })
  await run`npm install --package-lock-only --ignore-scripts`
  await run`git init --quiet`
  await run`git add .`
  await run`git -c user.name=test -c user.email=test@example.com commit --quiet --message first`

  await run({ cwd: p.dir })`npm install --global --prefix ${prefix} git+file://${repository}`

  const installed = join(prefix, 'lib/node_modules', name)
  expect([lstatSync(installed).isDirectory(), lstatSync(join(installed, 'dist/index.d.ts')).isFile()]).toEqual([
    true,
    true,
  ])
  expect((await execa(join(prefix, 'bin/sandkeeper'))).stdout).toBe('built')
  await run({ cwd: p.dir })`npm install --global --prefix ${prefix} git+file://${repository}`
  expect((await execa(join(prefix, 'bin/sandkeeper'))).stdout).toBe('built')
})
