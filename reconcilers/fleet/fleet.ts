// Decisions that need all sandboxes at once.
import { ok } from 'neverthrow'
import { allocatePorts, type Allocation, type Claim } from './allocate.ts'
import type { Credential, ResolvedSpec } from '../model/desired.ts'
import { problem } from '../model/problem.ts'
import type { Records, SandboxRecord } from '../model/record.ts'
import { withServedPorts } from '../model/rename.ts'
import type { Observation } from '../model/observation.ts'

export interface Fleet {
  /** What this run applies. */
  selected: ResolvedSpec[]
  /** The other specs that were loaded. */
  others: ResolvedSpec[]
}

/** Ports by sandbox. A sandbox that will not be changed takes none from the others. */
export function allocateFleet(
  { selected, others }: Fleet,
  records: Records,
  claims: Observation<Claim[]>,
): (name: string) => Allocation {
  const active = ({ paused, refusal, movedTo, desired }: ResolvedSpec): boolean =>
    !paused && !refusal && !movedTo && !desired.adopt && !records.get(desired.name)?.paused.operator
  const wanted = selected.filter(active).map(({ desired }) => desired)
  const rest = [...others, ...selected.filter((resolvedSpec) => !active(resolvedSpec))].map(({ desired }) => desired)
  // An adopted sandbox that is taken over keeps its ports.
  const takenOver = wanted.flatMap(({ name }): [string, SandboxRecord][] => {
    const record = records.get(name)
    return record?.adopted ? [[name, withServedPorts(record)]] : []
  })
  const held = takenOver.length > 0 ? new Map([...records, ...takenOver]) : records
  const allocations = allocatePorts(wanted, rest, held, claims)
  return (name) => allocations.get(name) ?? ok({})
}

/**
 * Sets `refusal` on each spec whose bot token another sandbox uses or asks for, unless its own sandbox already uses it.
 */
export function refuseSharedTokens(resolvedSpecs: ResolvedSpec[], records: Records): ResolvedSpec[] {
  const keyOf = ({ secret }: Credential): string => secret.digest || secret.reference
  const tokensOf = ({ desired }: ResolvedSpec): Credential[] => desired.credentials.filter(({ exclusive }) => exclusive)
  const users = new Map<string, Set<string>>()
  const note = (key: string, name: string): unknown => users.set(key, (users.get(key) ?? new Set<string>()).add(name))

  for (const resolvedSpec of resolvedSpecs)
    for (const token of tokensOf(resolvedSpec)) note(keyOf(token), resolvedSpec.desired.name)
  for (const [name, { credentials }] of records) for (const digest of Object.values(credentials)) note(digest, name)

  return resolvedSpecs.map((resolvedSpec) => {
    const { name } = resolvedSpec.desired
    for (const token of tokensOf(resolvedSpec)) {
      const other = [...(users.get(keyOf(token)) ?? [])].sort().find((each) => each !== name)
      if (!other || records.get(name)?.credentials[token.provider] === keyOf(token)) continue
      const message = `${token.variable} is also the token of sandbox ${other}`
      return {
        ...resolvedSpec,
        refusal: problem('channel.shared-token', message, 'Give each sandbox a bot of its own.'),
      }
    }
    return resolvedSpec
  })
}

/** A sandbox whose replacement failed, and whose spec is still the one that it failed on. */
export function haltingSandbox({ selected, others }: Fleet, records: Records): string | undefined {
  return [...selected, ...others].find(({ desired, revision }) => {
    const record = records.get(desired.name)
    return record?.failed?.replace && record.target === revision
  })?.desired.name
}
