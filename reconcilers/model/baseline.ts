import { type Static, Type } from 'typebox'
import { closed } from '../../agents/shared/schema-parts.ts'

/** How one probe failed. It holds nothing of what was said. */
const Fault = closed({
  /** A digest of what the probe tests. */
  subject: Type.String(),
  /** Equal for two failures of the same sort. */
  sort: Type.String(),
})
export type Fault = Static<typeof Fault>

/** What was failing under the last working spec, just before a change. */
export const Baseline = closed({
  /** The revision that it was taken for. It is dropped when that fails, so that another try takes a new baseline. */
  for: Type.Optional(Type.String()),
  at: Type.Number(),
  faults: Type.Array(Fault),
})
export type Baseline = Static<typeof Baseline>
