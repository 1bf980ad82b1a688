import { mkdirSync, readdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { echo } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'

test("policies, profiles and uploads are staged where the snap's CLI can read them, and then removed", async () => {
  const { os, p } = await standInProject({ version: '0.1.15' }, { TOKEN: 'test-token' })
  // Like the snap's confinement, the launcher can open no file of the host outside the snap's own directory.
  const launcher = `#!/bin/sh
for argument; do
  case $argument in
    --) break ;;
    "$HOME"/snap/openshell/*) ;;
    /*) if [ -f "$argument" ]; then echo "failed to read $argument: No such file or directory" >&2; exit 1; fi ;;
  esac
done
exec '${os.state.path('bin/openshell')}' "$@"
`
  p.write('usr/bin/snap', launcher, { mode: 0o755 })
  mkdirSync(join(p.dir, 'snap-bin'))
  symlinkSync(join(p.dir, 'usr/bin/snap'), join(p.dir, 'snap-bin/openshell'))
  p.env.PATH = `${join(p.dir, 'snap-bin')}:${p.env.PATH}`

  p.declare(echo('a', { credentials: { TOKEN: { fromEnv: 'TOKEN', hosts: ['api.example.com'] } } }))
  await p.apply()
  await p.sh('a', 'echo before > .echo/note')
  await p.run('snapshot', 'create', 'a')
  await p.sh('a', 'echo after > .echo/note')
  expect(await p.json('snapshot', 'restore', 'a', '--yes')).toMatchObject({ exitCode: 0 })

  expect(await p.sh('a', 'cat .echo/note')).toBe('before')
  expect(readdirSync(join(p.dir, 'snap/openshell/common'))).toEqual([])
})
