import { chownSync } from 'node:fs'
import { dirname } from 'node:path'
import { execa } from 'execa'
import { IS_ROOT } from './helper.ts'
import { testProject } from './project.ts'

export const NOBODY = 65534

/** A project whose commands are run by a user who is not root, whoever runs the tests. */
export async function projectWithoutRoot() {
  const p = testProject()
  if (!IS_ROOT) return p
  chownSync(p.dir, NOBODY, NOBODY)
  await execa('cp', ['-r', 'dist', 'package.json', p.dir])
  // The system's programs come first, since those in a home folder may be closed to that user.
  const env = { ...p.env, PATH: `${dirname(process.execPath)}:/usr/bin:/bin:${p.env.PATH}` }
  const options = { cwd: p.dir, env, extendEnv: false, reject: false, stdin: 'ignore', uid: NOBODY, gid: NOBODY }
  p.spawn = (args) => execa(process.execPath, ['dist/sandkeeper.cjs', ...args], options)
  return p
}
