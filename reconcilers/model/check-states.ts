import { type Static, Type } from 'typebox'
import { oneOf } from '../../agents/shared/schema-parts.ts'

export const CheckStates = Type.Record(
  Type.String(),
  Type.Object({
    outcome: oneOf('ok', 'functional', 'transport'),
    reason: Type.String(),
    detail: Type.String(),
    at: Type.Number(),
    /** How many consecutive runs had this outcome, and the time of the first. */
    streak: Type.Integer(),
    since: Type.Number(),
  }),
)
export type CheckStates = Static<typeof CheckStates>
