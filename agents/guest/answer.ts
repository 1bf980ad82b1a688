// The controller sends a bundle of the helper to `node` on stdin, after a line that defines the call.
import { errorMessage, GuestError } from '../shared/errors.ts'
import type { GuestCall, Requests } from '../shared/protocol.ts'

export interface Call<K extends GuestCall = GuestCall> {
  operation: K
  request: Requests[K]
}
declare const SANDKEEPER_CALL: { frame: string; base64: string }

/** It marks the helper's own lines, among whatever else the sandbox prints. */
export const { frame } = SANDKEEPER_CALL

/** Prints what `handle` gives or throws for the call, and exits. */
export function answer<K extends GuestCall>(handle: (call: Call<K>) => Promise<unknown>): void {
  handle(JSON.parse(Buffer.from(SANDKEEPER_CALL.base64, 'base64').toString()) as Call<K>).then(
    (value) => reply({ value }),
    (error) => reply({ code: error instanceof GuestError ? error.code : 'guest.failed', message: errorMessage(error) }),
  )
}

function reply(body: object): void {
  process.stdout.write(`\n${frame}${JSON.stringify(body)}${frame}\n`, () => process.exit(0))
}
