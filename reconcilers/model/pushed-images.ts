// Images that reach a gateway through the Host's imageRegistry. A reference names one by its digest.
import type { Desired, Image, Target } from './desired.ts'
import type { SandboxRecord } from './record.ts'

export const isBuilt = ({ build, layer }: Image): boolean => build !== undefined || layer !== undefined

export const repositoryFor = (registry: string, { agent }: Pick<Desired, 'agent'>): string =>
  `${registry}/${agent.toLowerCase()}`

/** A rollback gets the very image that worked, and so depends neither on a build nor on a push. */
export function provenReference({ carry, sandbox }: SandboxRecord, { desired, fallback }: Target): string | undefined {
  if (!fallback) return undefined
  return [carry?.image, sandbox?.image].find((each) => each?.tag === desired.image.tag && each.reference)?.reference
}

export const pushedReference = ({ pushed }: SandboxRecord, tag: string): string | undefined =>
  pushed?.tag === tag ? pushed.reference : undefined

/** What the next sandbox is created from, unless the gateway can be given the image's tag. */
export const referenceFor = (record: SandboxRecord, target: Target, hasEngine: boolean): string | undefined =>
  hasEngine || !isBuilt(target.desired.image)
    ? undefined
    : (provenReference(record, target) ?? pushedReference(record, target.desired.image.tag))

/** After a failed create. The registry may have lost the image, so the next attempt pushes it again. */
export function withoutReference(record: SandboxRecord, wasPushed: string | undefined): SandboxRecord {
  const { sandbox, carry } = record
  const used = sandbox?.image.reference
  if (!sandbox || !used) return record
  const isFromCarry = carry?.image.reference === used && used !== wasPushed
  return {
    ...record,
    sandbox: { ...sandbox, image: { ...sandbox.image, reference: undefined } },
    ...(isFromCarry && { carry: { ...carry, image: { ...carry.image, reference: undefined } } }),
  }
}
