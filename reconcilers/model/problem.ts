export interface Position {
  file: string
  line: number
  column: number
}

/** An expected failure. `code` is stable; `message` says what happened, and `next` what to try. */
export interface Problem {
  severity: 'error' | 'warning'
  code: string
  message: string
  next?: string
  sandbox?: string
  at?: Position
  /** The port that a collision is about. */
  port?: number
  /** Set when a restore failed before it changed any file. */
  untouched?: true
}

export const problem = (code: string, message: string, next?: string): Problem => ({
  severity: 'error',
  code,
  message,
  ...(next && { next }),
})

export const warning = (code: string, message: string, next?: string): Problem => ({
  ...problem(code, message, next),
  severity: 'warning',
})

export const isError = ({ severity }: Problem): boolean => severity === 'error'

/** Drops problems that repeat another's sandbox, message and position. */
export function distinct(problems: Problem[]): Problem[] {
  return [...new Map(problems.map((each) => [JSON.stringify([each.sandbox, each.message, each.at]), each])).values()]
}
