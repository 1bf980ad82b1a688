import { type Desired, revisionOf } from './desired.ts'
import type { ObservedState } from './observed.ts'
import type { SandboxRecord } from './record.ts'

/**
 * The name under which the registry knows `desired`, or its digest if it is new. A stored revision keeps its name,
 * although the build that stored it may have computed another digest for the same spec.
 */
export function getRevisionName(
  desired: Desired,
  record: SandboxRecord | undefined,
  { target, applied }: Partial<ObservedState['revisions']> = {},
): string {
  const digest = revisionOf(desired)
  if (record?.applied && applied && revisionOf(applied) === digest) return record.applied.revision
  if (record && target && revisionOf(target) === digest) return record.target
  return digest
}
