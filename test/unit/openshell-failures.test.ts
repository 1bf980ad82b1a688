// The texts are those of OpenShell 0.1.15's gateway and CLI.
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { okAsync } from 'neverthrow'
import { expect, test } from 'vitest'
import { explainLostConnection } from '../../controller/runtimes/openshell/certificate.ts'
import { failure } from '../../controller/runtimes/openshell/failures.ts'
import { retryTransient } from '../../controller/runtimes/openshell/retry.ts'
import { folderWith } from '../support/folder.ts'

const formatStatus = (code, message) => `Error:   × code: '${code}', message: ${JSON.stringify(message)}\n`
const UNAVAILABLE = 'The service is currently unavailable'
const PRECONDITION = "The system is not in a state required for the operation's execution"
const RATE_LIMITED = formatStatus('Some resource has been exhausted', 'gRPC rate limit exceeded')
const CLEANUP_PENDING = formatStatus(
  PRECONDITION,
  'provisioning timeout cleanup is still pending; retry start after compute is reclaimed',
)
const NOT_ADMITTED = formatStatus(
  PRECONDITION,
  'start sandbox failed: external resource not admitted by required labels; set openshell.ai/sandbox-attachable=true',
)

test.each([
  ['gateway.busy', RATE_LIMITED],
  [
    'gateway.busy',
    formatStatus(UNAVAILABLE, 'update sandbox timed out waiting for a concurrent mutation; retry the request'),
  ],
  ['gateway.busy', formatStatus(UNAVAILABLE, 'list sandboxes failed: the database is unavailable; retry the request')],
  ['sandbox.pending', CLEANUP_PENDING],
  [
    'sandbox.pending',
    formatStatus(PRECONDITION, 'previous driver operation is still pending; retry and deletion are blocked'),
  ],
  ['sandbox.admission-denied', NOT_ADMITTED],
  ['sandbox.has-children', formatStatus(PRECONDITION, "sandbox 'lead' has 2 child sandboxes; delete them first")],
  [
    'openshell.permission-denied',
    formatStatus('The caller does not have permission to execute the specified operation', "role 'admin' required"),
  ],
  ['openshell.timeout', 'Error:   × sandbox provisioning timed out after 300s\n'],
  ['openshell.timeout', 'Error:   × timed out after 300s waiting for sandbox to reach Ready\n'],
  [
    'gateway.tls',
    'Error:   × TLS error: gateway TLS connection failed: transport error: invalid peer\n  │ certificate: UnknownIssuer\n',
  ],
  ['gateway.tls', 'Error:   × failed to read TLS CA from /home/a/.config/openshell/gateways/lab/mtls/ca.crt\n'],
  ['gateway.down', 'Error:   × transport error\n  ├─▶ tcp connect error\n  ╰─▶ Connection refused (os error 111)\n'],
  ['openshell.failed', formatStatus('Some resource has been exhausted', 'sandbox limit reached')],
])('%s is the code of: %s', (code, stderr) => expect(failure(stderr).code).toBe(code))

test('a closed connection is blamed on the client certificate only while that is not valid', async () => {
  const directory = folderWith()
  mkdirSync(join(directory, 'mtls'))
  const request = 'req -x509 -newkey ed25519 -nodes -subj /CN=user -days 1 -keyout tls.key -out tls.crt'
  await execa('openssl', request.split(' '), { cwd: join(directory, 'mtls') })
  const closed = failure(
    `Error:   × code: 'The operation was cancelled', message: "operation was canceled",\n  │ source: tonic::transport::Error(Transport, hyper::Error(Canceled,\n  │ "connection closed"))\n`,
  )
  const refused = failure('Error:   × transport error\n  ╰─▶ tcp connect error\n')
  const afterExpiry = Date.now() + 2 * 86_400_000
  expect(explainLostConnection(closed, directory).code).toBe('gateway.down')
  expect(explainLostConnection(refused, directory, afterExpiry).code).toBe('gateway.down')
  expect(explainLostConnection(closed, directory, afterExpiry)).toMatchObject({
    code: 'gateway.tls',
    message: expect.stringContaining(join(directory, 'mtls/tls.crt')),
  })
})

async function runAttempts(...errors) {
  const delaysMs = []
  let attemptCount = 0
  const attempt = () => {
    const stderr = errors[attemptCount++]
    return okAsync({ exitCode: stderr ? 1 : 0, stdout: '', stderr: stderr ?? '' })
  }
  const result = await retryTransient(attempt, async (ms) => delaysMs.push(ms))
  return { ...result._unsafeUnwrap(), attemptCount, delaysMs }
}

test('a transient refusal is retried with growing delays', async () => {
  const { exitCode, attemptCount, delaysMs } = await runAttempts(RATE_LIMITED, CLEANUP_PENDING, RATE_LIMITED)
  expect([exitCode, attemptCount]).toEqual([0, 4])
  delaysMs.forEach((ms, index) => expect(ms / (1000 * 2 ** index)).toSatisfy((ratio) => ratio >= 1 && ratio <= 1.5))
})

test('a refusal that persists is returned after six attempts', async () => {
  const result = await runAttempts(...Array(9).fill(CLEANUP_PENDING))
  expect(result).toMatchObject({ exitCode: 1, stderr: CLEANUP_PENDING, attemptCount: 6 })
})

test('any other failure is returned at once', async () => {
  expect(await runAttempts(NOT_ADMITTED)).toMatchObject({ exitCode: 1, attemptCount: 1, delaysMs: [] })
})
