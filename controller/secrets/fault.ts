/** Why a secret could not be read. It never holds a value, or what a program printed. */
export interface Fault {
  /**
   * `absent`: this shell lacks a variable, a file or a key. `no-program`: it lacks the program. `broken`: the source is
   * there, and does not give the value.
   */
  kind: 'absent' | 'no-program' | 'broken'
  cause: string
  next?: string
}

export const absent = (cause: string, next?: string): Fault => ({ kind: 'absent', cause, next })
export const broken = (cause: string, next?: string): Fault => ({ kind: 'broken', cause, next })

export const NO_TERMINAL = 'Run it yourself to see why. It gets no terminal here, so unlock whatever it would ask for.'
