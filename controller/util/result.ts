import { ResultAsync } from 'neverthrow'
import { errorMessage } from '../../agents/shared/errors.ts'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'

export type AsyncResult<T> = ResultAsync<T, Problem>

/** Turns what `work` throws into a problem that starts with `what`. */
export function tryAsync<T>(code: string, what: string, work: () => T | Promise<T>, next?: string): AsyncResult<T> {
  return ResultAsync.fromPromise(Promise.resolve().then(work), (error) =>
    problem(code, `${what}: ${errorMessage(error)}`, next),
  )
}

/** Turns an unexpected exception into a problem. */
export const unexpected = (error: unknown): Problem =>
  problem('internal', `unexpected failure: ${errorMessage(error)}`, 'Please report it.')

export const nothing = (): void => undefined

/** Shares one call among all who ask for the same key. */
export function memoize<A extends unknown[], T>(
  make: (...args: A) => T,
  keyOf: (...args: A) => string = (...args) => (args.length === 0 ? '' : JSON.stringify(args)),
): (...args: A) => T {
  const made = new Map<string, T>()
  return (...args) => {
    const key = keyOf(...args)
    if (!made.has(key)) made.set(key, make(...args))
    return made.get(key) as T
  }
}
