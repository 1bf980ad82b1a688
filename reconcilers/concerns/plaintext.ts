import { err } from 'neverthrow'
import { findUnpermittedPlaintext, getPlaintextAdvice } from '../compare/plaintext.ts'
import { problem } from '../model/problem.ts'
import { type Context, propose, type ReconcilerResult, report } from './reconciler.ts'

/** Refuses a spec whose credential the gateway would not send over http://. */
export function checkPlaintextCredentials({ target, view }: Context): ReconcilerResult {
  const [destination] = view.capabilities.requiresPlaintextOptIn ? findUnpermittedPlaintext(target.desired) : []
  if (!destination) return propose()
  const { variable, host, port } = destination
  const refusal = problem(
    'credential.plaintext',
    `this gateway does not send credential ${variable} over http:// to ${host}:${port} without an opt-in`,
    getPlaintextAdvice(destination),
  )
  // The applied spec may predate an upgrade of the gateway, and its agent must still be healed.
  return target.revision === view.record.applied?.revision ? report(refusal) : err(refusal)
}
