import { createInterface } from 'node:readline/promises'
import { err, errAsync, ok, okAsync, ResultAsync } from 'neverthrow'
import { problem } from '../../reconcilers/model/problem.ts'
import type { AsyncResult } from '../util/result.ts'

export function confirm(question: string, { yes }: { yes?: boolean }): AsyncResult<void> {
  if (yes) return okAsync()
  if (!process.stdin.isTTY)
    return errAsync(problem('consent.needed', 'there is no terminal to ask on', 'To go ahead, add --yes.'))
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')))
  const answer = Promise.race([terminal.question(`${question} [y/N] `).catch(() => ''), closed])
  return ResultAsync.fromSafePromise(answer.finally(() => terminal.close())).andThen((text) =>
    /^y(es)?$/i.test(text.trim()) ? ok() : err(problem('consent.refused', 'cancelled; nothing was changed')),
  )
}
