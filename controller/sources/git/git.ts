import { err, ok, ResultAsync } from 'neverthrow'
import { problem } from '../../../reconcilers/model/problem.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { RunOptions } from '../../util/run.ts'

/** Runs the user's own git, with their configuration and credentials. It never asks a question. */
export function git(args: string[], { env, ...options }: RunOptions = {}, base = process.env): AsyncResult<string> {
  // In a git hook, these name the hook's repository.
  const { GIT_DIR, GIT_WORK_TREE, GIT_INDEX_FILE, ...inherited } = base
  // Specs outside a repository need no child process, and so never load the code that starts one.
  return ResultAsync.fromSafePromise(import('../../util/run.ts'))
    .andThen(({ run }) => run('git', args, { ...options, env: { ...inherited, GIT_TERMINAL_PROMPT: '0', ...env } }))
    .andThen(({ exitCode, stdout, stderr }) => {
      const said = stderr
        .replace(/\/\/[^\s/@]*@/g, '//')
        .replace(/\s+/g, ' ')
        .trim()
        .slice(0, 400)
      return exitCode === 0 ? ok(stdout) : err(problem('git.failed', `git says: ${said}`))
    })
}
