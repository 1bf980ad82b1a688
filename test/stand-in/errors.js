// The forms in which the openshell program fails.
import { writeFileSync } from 'node:fs'

/** gRPC's status codes, in the words that the program prints for them. */
export const NOT_FOUND = 'Some requested entity was not found'
export const EXISTS = 'Some entity that we attempted to create already exists'
export const INVALID = 'Client specified an invalid argument'
export const PRECONDITION = "The system is not in a state required for the operation's execution"
export const ABORTED = 'The operation was aborted'

export const warn = (text) => writeFileSync(2, `${text}\n`)

export function fail(message) {
  const lines = message.split('\n').flatMap((line) => line.replace(/(.{60,}?) /g, '$1\n').split('\n'))
  warn(`Error:   × ${lines.join('\n  │ ')}\n`)
  process.exit(1)
}

export const status = (code, message) => `code: '${code}', message: ${JSON.stringify(message)}`
export const refuse = (code, message) => fail(status(code, message))

/** 0.1 deletes many at once, so it tells each refusal on a line of its own and then counts them. */
export function refuseDeletion({ modern }, kind, name, message) {
  if (!modern) refuse(PRECONDITION, message)
  warn(`! Failed to delete ${kind} ${name}: ${status(PRECONDITION, message)}`)
  fail(`failed to delete 1 ${kind}: ${name}`)
}
