import { err, okAsync } from 'neverthrow'
import type { AsyncResult } from '../util/result.ts'
import { getUnreadableSnapshot } from './failures.ts'

/**
 * Runs `command` on `ids`, and again without each snapshot that restic cannot load. Returns undefined if no id is left,
 * since restic takes an empty list for all snapshots.
 */
export function skipUnreadable<T>(
  ids: string[],
  command: (ids: string[]) => AsyncResult<T>,
): AsyncResult<T | undefined> {
  if (ids.length === 0) return okAsync(undefined)
  return command(ids).orElse((why) => {
    const shortId = getUnreadableSnapshot(why)
    const remaining = ids.filter((id) => !shortId || !id.startsWith(shortId))
    return remaining.length < ids.length ? skipUnreadable(remaining, command) : err(why)
  })
}
