// Under TLS 1.3 a gateway rejects a client certificate after the handshake, and the CLI often sees only a closed connection.
import { X509Certificate } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Result } from 'neverthrow'
import { problem, type Problem } from '../../../reconcilers/model/problem.ts'
import { RENEW_CERTIFICATES } from './failures.ts'

const readCertificate = Result.fromThrowable((file: string) => new X509Certificate(readFileSync(file)))

/**
 * Returns `gateway.tls` in place of a lost connection if the client certificate is not valid at `now`.
 * `gatewayDirectory` is where the CLI keeps that gateway's settings.
 */
export function explainLostConnection(why: Problem, gatewayDirectory: string, now = Date.now()): Problem {
  if (why.code !== 'gateway.down' || why.message.includes('tcp connect error')) return why
  const file = join(gatewayDirectory, 'mtls', 'tls.crt')
  const { validFromDate: from, validToDate: to } = readCertificate(file).unwrapOr(undefined) ?? {}
  if (!from || !to || (from.getTime() <= now && now <= to.getTime())) return why
  const message = `the client certificate ${file} is valid only from ${from.toISOString()} to ${to.toISOString()}`
  return problem('gateway.tls', message, RENEW_CERTIFICATES)
}
