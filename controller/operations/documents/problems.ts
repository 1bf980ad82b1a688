import { relative } from 'node:path'
import type { Position, Problem } from '../../../reconcilers/model/problem.ts'

/** The `version` of every JSON document. */
export const JSON_VERSION = 1

export interface ProblemDocument extends Partial<Position> {
  sandbox: string | null
  severity: 'error' | 'warning'
  /** Stable across releases, unlike `message`. */
  code: string
  message: string
}

/** Relative to the working folder if the file lies within it, and otherwise unchanged. */
export function shortPath(file: string): string {
  const near = relative('.', file) || '.'
  return near.startsWith('..') ? file : near
}

/** The `file:line:column: ` prefix, or nothing. */
export const placeOf = ({ at }: Problem): string => (at ? `${shortPath(at.file)}:${at.line}:${at.column}: ` : '')

/** The position, the message and the advice as one text. */
export const sentenceOf = (problem: Problem): string =>
  `${placeOf(problem)}${problem.message}${problem.next ? `. ${problem.next}` : ''}`

/** A problem as JSON output has it. */
export function problemAsJson(problem: Problem): ProblemDocument {
  const { sandbox = null, severity, code, at } = problem
  return { sandbox, severity, code, message: sentenceOf(problem), ...(at && { ...at, file: shortPath(at.file) }) }
}
