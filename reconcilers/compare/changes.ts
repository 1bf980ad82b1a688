// Before and after, in words that are safe to print.
import type { Desired } from '../model/desired.ts'
import type { Change } from '../model/step.ts'
import { canonical, mapValues, getOwn, unique } from '../model/values.ts'

type Listing = Record<string, string>

export function diff(before: Listing, after: Listing): Change[] {
  return unique([...Object.keys(before), ...Object.keys(after)])
    .filter((what) => getOwn(before, what) !== getOwn(after, what))
    .map((what) => ({ what, before: getOwn(before, what), after: getOwn(after, what) }))
}

/** What differs in the environment that a process is launched with. */
export const environmentChanges = (before: Desired | undefined, after: Desired): Change[] =>
  before ? diff(environmentOf(before), environmentOf(after)) : []

function environmentOf({ env, secretEnv, serverKey }: Desired): Listing {
  const secrets = mapValues(secretEnv, ({ reference, digest }) => describeSecret(reference, digest))
  const variables = Object.entries({ ...mapValues(env, canonical), ...secrets })
  return {
    ...Object.fromEntries(variables.map(([name, value]) => [`env.${name}`, value])),
    serverKey: serverKey ? describeSecret(serverKey.reference, serverKey.digest) : '(generated)',
  }
}

export const describeSecret = (reference: string, digest: string): string =>
  `(${reference}, ${digest ? `digest ${digest.slice(0, 6)}` : 'not readable here'})`
