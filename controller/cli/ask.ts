import { createInterface } from 'node:readline'
import { err, ok, type Result, ResultAsync } from 'neverthrow'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import type { AsyncResult } from '../util/result.ts'
import { note } from './output/terminal.ts'

/** Asks until `read` takes the answer. `read` says what is wrong with one that it does not take. */
export type Ask = <T>(question: string, read: (answer: string) => Result<T, string>) => AsyncResult<T>

/** Runs a series of questions on the terminal. The end of input, or Ctrl-C, cancels it. */
export function interview<T>(questions: (ask: Ask) => AsyncResult<T>): AsyncResult<T> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  // The iterator keeps lines that are typed or pasted ahead of their question.
  const lines = terminal[Symbol.asyncIterator]()
  let isOpen = true
  terminal.once('close', () => (isOpen = false))
  async function answer<A>(question: string, read: (answer: string) => Result<A, string>): Promise<Result<A, Problem>> {
    for (;;) {
      terminal.setPrompt(`${question}: `)
      if (isOpen) terminal.prompt()
      const line = await lines.next()
      if (line.done) return err(problem('consent.refused', 'cancelled; nothing was changed'))
      const taken = read(line.value.trim())
      if (taken.isOk()) return ok(taken.value)
      note(taken.error)
    }
  }
  const close = (): void => terminal.close()
  return questions((question, read) => new ResultAsync(answer(question, read)))
    .andTee(close)
    .orTee(close)
}
