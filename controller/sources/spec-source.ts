import { posix, resolve } from 'node:path'
import { err, errAsync, okAsync, type Result } from 'neverthrow'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import { TOKEN_SHAPES, URL_PASSWORD } from '../../reconcilers/spec/check-literals.ts'
import { unique } from '../../reconcilers/model/values.ts'
import { resolvePath } from '../util/paths.ts'
import type { AsyncResult } from '../util/result.ts'
import { atCommits, commitOf } from './git/commit.ts'
import type { Remote } from './git/git-source.ts'
import { checkPermissions } from './git/trust.ts'
import { loadSpecs, type Specs } from './specs/load.ts'

export interface SourceOptions {
  host?: string
  git?: string
  ref?: string
  path?: string
  allow?: string[]
  /** A file in ssh-keygen's allowed signers format. With it, a pull uses only commits that one of its keys signed. */
  allowedSigners?: string
}

export interface SourceRequest extends SourceOptions {
  /** Files and folders of specs. The default is `specs`. */
  paths?: string[]
}

/** Where a command's specs come from. */
export interface SpecSource {
  label: string
  /** What to watch for changes. */
  paths: string[]
  /** Asks a remote again, and says whether it has changed. */
  fetch?(): Promise<boolean>
  load(): Promise<Specs>
}

/** Checks the request, and reads nothing until `load` is called. `env` is the environment of `git fetch`. */
export function specSource(
  { stateDir, env }: { stateDir: string; env: NodeJS.ProcessEnv },
  options: SourceRequest,
  use: { writes: boolean; everyHost?: boolean },
): AsyncResult<SpecSource> {
  const { host, git: url, ref, path, allow, paths: args = [] } = options
  const loading = { host: host || undefined, everyHost: use.everyHost }
  if (url !== undefined) {
    return remoteOf(args, options).asyncMap(async (remote) => {
      const { GitSource } = await import('./git/git-source.ts')
      const pulled = new GitSource(remote, stateDir, { ...loading, writes: use.writes, env })
      return { label: pulled.id, paths: [], fetch: () => pulled.fetch(), load: () => pulled.load() }
    })
  }
  if (ref ?? path ?? allow) return errAsync(problem('usage', '--ref, --path and --allow need --git'))
  if (options.allowedSigners !== undefined) return errAsync(problem('usage', '--allowed-signers needs --git'))
  const paths = pathsOf(args)
  const load = async (): Promise<Specs> => {
    // A mere check has no use for the repository's remote or commit.
    if (use.everyHost) return loadSpecs(paths, { ...loading, sourceId: 'any' })
    const specs = await loadSpecs(paths, loading)
    const roots = unique(specs.found.map(({ source }) => source.root))
    const commits = await Promise.all(roots.map(commitOf))
    return atCommits(specs, (root) => commits[roots.indexOf(root)])
  }
  return okAsync({ label: paths.join(', '), paths, load })
}

export const pathsOf = (args: string[]): string[] => (args.length > 0 ? args : ['specs'])

export function remoteOf(
  args: string[],
  { git: url = '', ref = 'HEAD', path = '.', allow = [], allowedSigners }: SourceOptions,
): Result<Remote, Problem> {
  const folder = posix.normalize(`./${path}/`).replace(/^\.\/|\/$/g, '')
  const misuse = (message: string, next?: string): Result<Remote, Problem> => err(problem('usage', message, next))
  if (args.length > 0) return misuse('--git takes no PATH', 'Name a folder of the repository with --path.')
  if (!url) return misuse('--git needs a URL')
  if (URL_PASSWORD.test(url) || TOKEN_SHAPES.test(url)) {
    return misuse(
      'the URL holds a secret, which process lists would show',
      'Use an ssh key, or a git credential helper.',
    )
  }
  if (/^\.\.(\/|$)/.test(folder)) return misuse('--path must lie within the repository')
  if (!/^[\w@][^\s:*?[\\~^]*$/.test(ref)) return misuse('--ref takes a branch, a tag or a whole commit id')
  if (allowedSigners === '') return misuse('--allowed-signers needs a file')
  return checkPermissions(allow).map(() => ({
    url: /^[^/]*:/.test(url) ? url : resolve(url),
    ref,
    path: folder,
    allow,
    allowedSigners: signersFile(allowedSigners),
  }))
}

/** Absolute, so that a service and a saved plan mean the same file from any folder. */
export const signersFile = (given: string | undefined): string | undefined => given && resolvePath('.', given)

export const noSpecs = (where: string): Problem =>
  problem('spec.none', `there are no specs in ${where}`, 'Write one with "sandkeeper init".')
