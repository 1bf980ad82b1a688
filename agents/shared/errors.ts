/** An expected failure inside the sandbox. Its code and message travel to the controller. */
export class GuestError extends Error {
  readonly code: string

  constructor(code: string, message: string) {
    super(message)
    this.code = code
  }
}

export const errorCode = (error: unknown): string | undefined =>
  error instanceof Error && 'code' in error ? String(error.code) : undefined

export const errorMessage = (error: unknown): string => (error instanceof Error ? error.message : String(error))

/** The system's words for a failure, without the path. */
export const reasonOf = (error: unknown): string =>
  /^E[A-Z]+: ([^,]+)/.exec(errorMessage(error))?.[1] ?? errorMessage(error).slice(0, 200)
