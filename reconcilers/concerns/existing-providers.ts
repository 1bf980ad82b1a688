// Providers that have the name of one of the spec's credentials, but that the registry has no record of.
import { err } from 'neverthrow'
import type { Credential } from '../model/desired.ts'
import { ifPresent } from '../model/observation.ts'
import { problem } from '../model/problem.ts'
import type { Step } from '../model/step.ts'
import { getOwn, same } from '../model/values.ts'
import { arrivalOf } from './arrival.ts'
import { type Context, propose, type ReconcilerResult } from './reconciler.ts'

/** Whether `--recover` creates the sandbox from a backup or snapshot of its own. */
function isRecovering(context: Context): boolean {
  const { observed, mode } = context
  const hasData = arrivalOf(context).from !== undefined || ifPresent(observed.clone)?.returns === true
  return mode.recover === true && observed.sandbox.is === 'absent' && hasData
}

/** Sandkeeper gives each provider a profile of the same name, and one credential. */
function isCreatedBySandkeeper({ view }: Context, { provider, variable }: Credential): boolean {
  const state = getOwn(ifPresent(view.providers), provider)
  return state?.type === provider && same(state.variables, [variable])
}

/**
 * Deletes the providers that a recovered sandbox left behind, so that they can be created again, and refuses any other.
 * The gateway itself refuses to delete a provider that some sandbox has attached.
 */
export function reclaimProviders(context: Context): ReconcilerResult {
  const { target, view } = context
  const unrecorded = target.desired.credentials.filter(
    ({ provider }) => getOwn(ifPresent(view.providers), provider) && !(provider in view.record.credentials),
  )
  const foreign = unrecorded
    .filter((credential) => !isRecovering(context) || !isCreatedBySandkeeper(context, credential))
    .map(({ provider }) => provider)
  if (foreign.length > 0) {
    const [message, condition] =
      foreign.length === 1
        ? [`provider ${foreign.join()} exists, but was not created`, 'the provider is']
        : [`providers ${foreign.join(', ')} exist, but were not created`, 'the providers are']
    const next = `If ${condition} unused, run: openshell provider delete ${foreign.join(' ')}`
    return err(problem('provider.foreign', `${message} from this state folder`, next))
  }
  const reason = 'the sandbox that is being recovered left the provider behind'
  return propose(...unrecorded.map(({ provider }): Step => ({ kind: 'credential.reclaim', provider, reason })))
}
