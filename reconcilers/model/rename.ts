// A rename is a replacement that starts under the old name, and goes on under the new one once the old sandbox is gone.
import { type Desired, type ResolvedSpec, revisionOf, type Target } from './desired.ts'
import type { Records, SandboxRecord } from './record.ts'
import { unique } from './values.ts'

/** The name that a spec's sandbox has in the registry: its `renamedFrom`, until it has been renamed. */
export const currentName = (name: string, renamedFrom: string | undefined, records: Records): string =>
  renamedFrom !== undefined && records.has(renamedFrom) && !records.has(name) ? renamedFrom : name

/** The spec as it applies to the sandbox that is still called `name`. */
export function underName(resolvedSpec: ResolvedSpec, name: string): ResolvedSpec {
  if (name === resolvedSpec.desired.name) return resolvedSpec
  const desired = { ...resolvedSpec.desired, name, renameTo: resolvedSpec.desired.name }
  return { ...resolvedSpec, desired, revision: revisionOf(desired) }
}

/** The name in the sandbox's spec. */
export const declaredName = ({ name, renameTo }: Desired): string => renameTo ?? name

/** The name that a plan is to give to the sandbox. A plan that only maintains it renames nothing. */
export const newNameOf = ({ desired, fallback }: Target): string | undefined =>
  fallback ? undefined : desired.renameTo

/** A revision as it reads once its sandbox is called `name`. Its providers keep their names. */
export const renamedDesired = (desired: Desired, name: string): Desired => ({ ...desired, name, renameTo: undefined })

/** The spec under its declared name. It undoes `underName`. */
export function afterRename(resolvedSpec: ResolvedSpec): ResolvedSpec {
  const desired = renamedDesired(resolvedSpec.desired, declaredName(resolvedSpec.desired))
  return { ...resolvedSpec, desired, revision: revisionOf(desired) }
}

/** The ports of an adopted sandbox are in use, whoever started their forwards. */
export const withServedPorts = (record: SandboxRecord): SandboxRecord => ({
  ...record,
  served: unique([...record.served, ...Object.values(record.applied?.ports ?? {})]),
})

/**
 * The record under its new name, apart from its revisions. The original of an adopted sandbox is no longer on record,
 * and so nothing is left to roll back to.
 */
export function renamedRecord(record: SandboxRecord, from: string): SandboxRecord {
  const renamed = { ...record, nextName: undefined, lastName: from }
  if (!record.adopted) return renamed
  const { served } = withServedPorts(record)
  const kept = served.filter((port) => Object.values(record.ports).includes(port))
  const original = { name: from, id: record.sandbox?.id ?? '', place: record.place }
  return { ...renamed, original, served: kept, adopted: undefined, sandbox: undefined, applied: undefined }
}
