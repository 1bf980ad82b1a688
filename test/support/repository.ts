import { join } from 'node:path'
import { execa } from 'execa'

export const GIT_AUTHOR = {
  GIT_AUTHOR_NAME: 'test',
  GIT_AUTHOR_EMAIL: 'test@example.com',
  GIT_COMMITTER_NAME: 'test',
  GIT_COMMITTER_EMAIL: 'test@example.com',
}

/** Makes a project's `specs` part of a git repository, with a bare remote beside it. */
export async function repositoryFor(p) {
  const git = async (...args) => (await execa('git', args, { cwd: p.dir, env: { ...GIT_AUTHOR, HOME: p.dir } })).stdout
  const url = join(p.dir, 'remote.git')
  await git('init', '--bare', '--initial-branch=main', url)
  await git('init', '--initial-branch=main')
  await git('remote', 'add', 'origin', url)
  const push = async () => (await git('push', '--force', 'origin', 'main'), git('rev-parse', 'HEAD'))
  return {
    url,
    git,
    /** Each gives the id of the commit that it has pushed. */
    commit: async () => (await git('add', 'specs'), await git('commit', '--allow-empty', '-m', 'change'), push()),
    revert: async (...commits) => (await git('revert', '--no-edit', ...commits), push()),
    pull: ['--git', url, '--path', 'specs', '--allow', 'local'],
  }
}
