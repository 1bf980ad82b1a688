// npm's `prepare` script. It builds the package, also for `npm install --global` from a git URL or a fresh clone.
import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, realpathSync, unlinkSync } from 'node:fs'
import { basename, join } from 'node:path'

const { npm_config_global_prefix: globalPrefix, _PACOTE_NO_PREPARE_: isNestedInstall } = process.env
const directory = process.cwd()
const run = (program, ...args) => execFileSync(program, args, { stdio: 'inherit' })

/**
 * npm prepares a git URL with a nested install, which inherits `--global`. That replaces the package's destination with
 * a link to the temporary clone, and npm would unpack through that link and then delete the clone.
 */
function removeLinkToClone() {
  const { name } = JSON.parse(readFileSync('package.json', 'utf8'))
  const destination = join(globalPrefix, 'lib/node_modules', name)
  if (!existsSync(destination) || realpathSync(destination) !== directory) return
  unlinkSync(destination)
  mkdirSync(destination)
}

// npm runs this script again after the nested install, when it packs the clone.
const isClone = basename(directory).startsWith('git-clone')
if (!(isClone && isNestedInstall)) {
  if (isClone) removeLinkToClone()
  // A global install leaves out the dependencies of the directory that it builds.
  if (!existsSync('node_modules/esbuild')) {
    const scope = ['--global=false', '--location=project', `--prefix=${directory}`]
    run('npm', 'ci', '--ignore-scripts', '--include=dev', '--no-audit', ...scope)
  }
  run(process.execPath, 'build.js')
  run('tsc', '-p', 'tsconfig.types.json')
}
