import type { Destination } from './desired.ts'
import type { Endpoint } from './policy.ts'

/** The default policy endpoint for a destination: full access, with HTTP inspection enforced. */
export const inspected = (to: Destination): Endpoint => ({
  ...to,
  protocol: 'rest',
  enforcement: 'enforce',
  access: 'full',
})
