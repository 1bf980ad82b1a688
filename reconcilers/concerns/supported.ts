import { err } from 'neverthrow'
import { providersOf } from '../model/desired.ts'
import { problem } from '../model/problem.ts'
import { type Context, type ReconcilerResult, propose } from './reconciler.ts'
import { replacementOf } from './replace.ts'

/** OpenShell checks this only at the attach or the create. */
const MAX_PROVIDERS = 32

/** Refuses what this host or this gateway cannot do, before anything is created. */
export function supported(context: Context): ReconcilerResult {
  const { target, view } = context
  const { noSsh, refusesTlsModes } = view.capabilities
  if (noSsh && (view.sandbox.is === 'absent' || replacementOf(context))) return err(SSH_MISSING)

  const providerCount = providersOf(target.desired).length
  if (view.capabilities.isolates && providerCount > MAX_PROVIDERS) {
    const message = `the sandbox needs ${providerCount} providers, and OpenShell attaches at most ${MAX_PROVIDERS}`
    return err(
      problem('openshell.rejected', message, 'Remove some credentials or providers. Each secret is one provider.'),
    )
  }
  for (const [rule, { endpoints }] of Object.entries(target.desired.policy.network_policies ?? {})) {
    const { tls } = endpoints.find((each) => each.tls && each.tls !== 'skip') ?? {}
    if (!tls || !refusesTlsModes) continue
    const message = `policy.network_policies.${rule} has "tls: ${tls}", which this gateway's OpenShell refuses`
    return err(
      problem('policy.unsupported', message, 'Remove tls: OpenShell detects it. "tls: skip" turns inspection off.'),
    )
  }
  return propose()
}

export const SSH_MISSING = problem(
  'ssh.missing',
  'ssh is not on PATH, and OpenShell needs it for forwards and uploads',
  'Install ssh, such as with: sudo apt-get install openssh-client',
)
