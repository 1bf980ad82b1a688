// What changes a repository: a new backup, and the removal of old ones.
import { text } from 'node:stream/consumers'
import { Type } from 'typebox'
import { err, ok, safeTry } from 'neverthrow'
import { printable } from '../../agents/archive/names.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import { notesOf } from '../snapshots/findings.ts'
import type { Disk } from '../state/disk.ts'
import { decode, encode } from '../util/format.ts'
import type { AsyncResult } from '../util/result.ts'
import type { BackupRequest, Created } from './backups.ts'
import { capture, type Captured } from './capture.ts'
import { LOCKED } from './failures.ts'
import { TAR } from './format.ts'
import { cacheFor, folderOf } from './repository.ts'
import { ask, call, READ_INPUT, type Restic } from './restic.ts'
import { argumentsFor, parseSummary } from './tags.ts'
import { skipUnreadable } from './unreadable.ts'

const PRUNE_EVERY_MS = 24 * 60 * 60_000
const Pruned = Type.Object({ at: Type.Number() })

/** A lock that a killed restic left is removed. One that is in use is waited for, briefly. */
const despiteLocks = <T>(restic: Restic, work: (flags: string[]) => AsyncResult<T>): AsyncResult<T> =>
  work([]).orElse((why) =>
    why.code === LOCKED
      ? ask(restic, ['unlock', '--no-cache']).andThen(() => work([`--retry-lock=${restic.patience.lock}ms`]))
      : err(why),
  )

/** `carried` is the file of the workspace copy. */
export function createBackup(
  disk: Disk,
  restic: Restic,
  request: BackupRequest,
  carried: string,
): AsyncResult<Created> {
  let captured: Captured | undefined
  const send = (damaged: boolean): AsyncResult<Created> => {
    const about = { ...request.about, damaged }
    const atEnd = (found: Captured): void => {
      captured = found
      if (found.worse.length > 0 && !damaged) throw new Error('a database is damaged')
    }
    const args = ['backup', '--json', '--quiet', '--force', cacheFor(disk, restic), ...argumentsFor(about)]
    return despiteLocks(restic, (flags) =>
      call(restic, [...args, ...flags, `--stdin-filename=${TAR}`, ...READ_INPUT], {
        input: capture(request, carried, atEnd),
        output: text,
      }),
    ).andThen(({ output }) => {
      const summary = parseSummary(output)
      if (summary.isErr() || !captured) return err(problem('backup.failed', 'restic did not confirm the backup'))
      const { findings, sound, worse, gone } = captured
      return ok({
        backup: { ...about, ...summary.value },
        notes: notesOf(findings),
        sound,
        worse: worse.map(printable),
        gone: gone.map(printable),
      })
    })
  }
  // Tags are set before the stream starts, and damage shows only at its end.
  return send(false).orElse((why) => (captured?.worse.length ? send(true) : err(why)))
}

export function forgetBackups(disk: Disk, restic: Restic, ids: string[], now: number): AsyncResult<void> {
  const file = `${folderOf(restic)}/pruned.json`
  return safeTry(async function* () {
    const last = decode(Pruned, (yield* disk.read(file)) ?? '', file).unwrapOr(undefined)
    const prune = !last || Math.abs(now - last.at) >= PRUNE_EVERY_MS
    const args = ['forget', '--quiet', cacheFor(disk, restic), ...(prune ? ['--prune'] : [])]
    // Another host may already have forgotten some of them.
    const forgotten = yield* skipUnreadable(ids, (remaining) =>
      despiteLocks(restic, (flags) => ask(restic, [...args, ...remaining, ...flags])),
    )
    return prune && forgotten ? disk.write(file, encode({ at: now })) : ok()
  })
}
