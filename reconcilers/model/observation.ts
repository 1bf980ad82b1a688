import { err, ok, type Result } from 'neverthrow'
import type { Problem } from './problem.ts'

/** The result of looking for something. `unknown` means that the lookup failed, and must not be treated as `absent`. */
export type Observation<T> = { is: 'present'; value: T } | { is: 'absent' } | { is: 'unknown'; why: Problem }

export const absent = { is: 'absent' } as const
export const present = <T>(value: T): Observation<T> => ({ is: 'present', value })
export const unknown = (why: Problem): Observation<never> => ({ is: 'unknown', why })

export const observationOf = <T>(result: Result<T | undefined, Problem>): Observation<T> =>
  result.match((value) => (value === undefined ? absent : present(value)), unknown)

/** Returns the value, undefined if absent, or an error if unknown. Use it wherever absence leads to a step. */
export function requireKnown<T>(observation: Observation<T>): Result<T | undefined, Problem> {
  return observation.is === 'unknown' ? err(observation.why) : ok(ifPresent(observation))
}

/** Returns undefined for both absent and unknown. Use it only where the two need not be told apart. */
export const ifPresent = <T>(observation: Observation<T>): T | undefined =>
  observation.is === 'present' ? observation.value : undefined

export const mapObservation = <T>(observation: Observation<T>, change: (value: T) => T): Observation<T> =>
  observation.is === 'present' ? present(change(observation.value)) : observation
