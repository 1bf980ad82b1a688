// What the CLI's errors mean. It has one exit status for all of them.
import {
  ADMISSION_DENIED,
  GATEWAY_BUSY,
  HAS_CHILDREN,
  PERMISSION_DENIED,
  SANDBOX_PENDING,
  WAIT_TIMEOUT,
} from '../../../reconcilers/model/failure-codes.ts'
import { problem, type Problem } from '../../../reconcilers/model/problem.ts'
import { unwrap } from './parse.ts'

export const LIFT_GLOBAL_POLICY = 'An administrator can remove that policy with: openshell policy delete --global'

export const RENEW_CERTIFICATES =
  'Check the clock, and the certificates in ~/.config/openshell/gateways/NAME/mtls. After renewing them, run "openshell gateway add" again.'

/** The CLI prints a status's message and not its `ErrorInfo.reason`, so these match the gateway's texts. */
const FAILURES: [pattern: RegExp, code: string, next?: string][] = [
  [/Unknown gateway/, 'gateway.unknown', 'Check the name against "openshell gateway list".'],
  // The CLI reports a failed handshake as a transport error too.
  [
    /invalid peer certificate|InvalidCertificate|received fatal alert|AlertReceived|failed to read TLS|TLS (CA|client \w+) is required|TLS error|configure gateway TLS/,
    'gateway.tls',
    RENEW_CERTIFICATES,
  ],
  [
    /transport error|tcp connect error|tonic::transport::Error/,
    'gateway.down',
    'Start the gateway, and check it with "openshell status".',
  ],
  [
    /timed out waiting for a concurrent mutation|the database is unavailable|gRPC rate limit exceeded|provider profile source '.*' (snapshot failed|has no current snapshot)/,
    GATEWAY_BUSY,
    "Run again. If it persists, see the gateway's log.",
  ],
  [
    /does not have permission to execute/,
    PERMISSION_DENIED,
    'Ask an administrator of the gateway for that role or scope, or for membership of the workspace.',
  ],
  [
    /(cleanup|driver operation) is still pending|sandbox update is pending/,
    SANDBOX_PENDING,
    'Run again. If it persists, see "provisioning" in the output of "openshell sandbox get -o json".',
  ],
  [/has \d+ child sandbox/, HAS_CHILDREN, 'List them with "openshell sandbox list --parent NAME", and delete them.'],
  [/provisioning timed out after|timed out after \d+s waiting for sandbox/, WAIT_TIMEOUT],
  [/managed globally/, 'policy.global', LIFT_GLOBAL_POLICY],
  [
    /unsupported auth_style: path_subtree/,
    'openshell.rejected',
    'This OpenShell cannot swap a credential in a path, as Telegram needs. Upgrade the gateway.',
  ],
  [
    /allow_driver_config|driver config.* disabled/,
    'openshell.rejected',
    "Set allow_driver_config = true in the gateway's configuration, or remove openshell.driverConfig.",
  ],
  [
    /ResourceAdmissionDenied|resource not admitted|lacks admission (provenance|metadata)|while resource admission is enabled/,
    ADMISSION_DENIED,
    "Admit the resource in the gateway's resource_admission settings, or remove it from the spec.",
  ],
  [
    /provider attachment failed/,
    'openshell.failed',
    "OpenShell hides the reason. Usually two rules or profiles disagree on how one host is inspected: see the gateway's log.",
  ],
  [/already exists/, 'openshell.exists'],
  [/not found/, 'openshell.not-found'],
  [
    /invalid argument|failed to (parse|load)|[Pp]olicy version \d+ failed|ambigu|conflicting metadata/,
    'openshell.rejected',
  ],
]

const LOGIN = /valid authentication|[Uu]nauthenticated|token.* expired|ExpiredSignature|openshell gateway login/

export function failure(stderr: string, gateway = ''): Problem {
  const text = unwrap(stderr)
  // The message of a transport error is generic, and its cause follows as `source`.
  const gist =
    (/message: "(.*)"/.exec(text.includes('", source: ') ? '' : text)?.[1] ?? text)
      .replaceAll('\\n', ' ')
      .slice(0, 600) || 'the command failed and printed no error'
  // A login that could not be renewed can quote a connection error of its own, so it is looked for first.
  if (LOGIN.test(text)) {
    const message = `the login to the gateway is missing or has expired (OpenShell says: ${gist})`
    return problem('gateway.login', message, `Run: openshell gateway login ${gateway}`.trim())
  }
  const [, code = 'openshell.failed', next] = FAILURES.find(([pattern]) => pattern.test(text)) ?? []
  return problem(code, `OpenShell says: ${gist}`, next)
}
