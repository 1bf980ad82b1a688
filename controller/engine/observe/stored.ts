// What our own state folder holds of a sandbox.
import { err, type Result, ResultAsync } from 'neverthrow'
import { allSecrets } from '../../../reconcilers/model/desired.ts'
import { type Problem, problem } from '../../../reconcilers/model/problem.ts'
import { blankRecord, isRegistered } from '../../../reconcilers/model/record.ts'
import type { ObservedState } from '../../../reconcilers/model/observed.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { RunContext, SandboxRef } from '../context.ts'
import type { HostCache } from './host-cache.ts'

export type Stored = Pick<ObservedState, 'now' | 'record' | 'journal' | 'revisions' | 'secrets' | 'checks' | 'carried'>

/** Fails if the state folder cannot be read, or if the sandbox has neither a record nor a spec. */
export function stored(
  { deps, identity }: RunContext,
  { name, desired, secrets }: SandboxRef,
  from: HostCache,
): AsyncResult<Stored> {
  return from.records().andThen((records): AsyncResult<Stored> | Result<Stored, Problem> => {
    const record = records.get(name) ?? (desired && blankRecord(desired.place))
    if (!record) return err(problem('sandbox.unknown', `the registry holds no sandbox "${name}"`))
    const readable = desired ? allSecrets(desired).flatMap(({ digest }) => (secrets.has(digest) ? digest : [])) : []
    const now = deps.clock.now()
    // Files without a row are left over from a destroy, and must not bring anything back. A destroy leaves no carried copy.
    if (!isRegistered(record)) {
      return deps.archives.hasCarried(name).map((carried) => ({
        ...{ now, record, journal: undefined, checks: {}, carried, revisions: {} },
        secrets: { stored: [], readable },
      }))
    }
    const files = deps.store.of(name)
    return ResultAsync.combine([
      files.journal(),
      files.checks(),
      deps.archives.hasCarried(name),
      files.revisions(record),
      files.storedSecrets(),
      files.generatedKey(),
    ]).map(([journal, checks, carried, revisions, digests, key]) => ({
      ...{ now, record, journal, checks, carried, revisions },
      secrets: { stored: digests, readable, generatedKey: key && identity.digest(key) },
    }))
  })
}
