// Reads a backup back: to verify it, or into an archive for a restore.
import { basename, dirname } from 'node:path'
import { err } from 'neverthrow'
import type { Entries } from '../../agents/archive/entry.ts'
import { snapshotParts } from '../../agents/archive/parts.ts'
import { errorCode, errorMessage } from '../../agents/shared/errors.ts'
import { shortId } from '../../reconcilers/model/backup.ts'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import { Findings, notesOf } from '../snapshots/findings.ts'
import { publish } from '../snapshots/folder-store.ts'
import { databaseRules } from '../snapshots/scopes.ts'
import { selectState } from '../snapshots/select.ts'
import { withSoundDatabases } from '../snapshots/spool.ts'
import { type About, writeArchive } from '../snapshots/tar.ts'
import type { AsyncResult } from '../util/result.ts'
import type { FetchRequest, SandboxFacts } from './backups.ts'
import { NewerFormat, type OpenBackup, readBackup, TAR } from './format.ts'
import { call, type Restic } from './restic.ts'

/** Another host's prune can move data to a new file while we read. */
const REPACKED = /no such file|does not exist/

/** Only bad data is `backup.corrupt`, since a recovery then goes on to an older backup. */
function problemOf(error: unknown): Problem {
  if (error instanceof NewerFormat) return problem('backup.newer', error.message, 'Upgrade sandkeeper.')
  if (errorCode(error)) return problem('state.io', `could not write it to the state folder: ${errorMessage(error)}`)
  return problem('backup.corrupt', errorMessage(error))
}

/** Without the cache, so that every byte comes from the repository; without a lock, so that a full one can be read. */
function dump<T>(restic: Restic, id: string, use: (backup: OpenBackup) => Promise<T>): AsyncResult<T> {
  const args = ['dump', '--no-lock', '--no-cache', id, `/${TAR}`]
  const attempt = (): AsyncResult<T> =>
    call(restic, args, { output: (bytes) => readBackup(bytes).then(use), problemOf }).map(({ output }) => output)
  return attempt()
    .orElse((why) => (why.code === 'backup.corrupt' && REPACKED.test(why.message) ? attempt() : err(why)))
    .mapErr((why) => ({ ...why, message: `backup ${shortId(id)} cannot be read: ${why.message}` }))
}

export const verifyBackup = (restic: Restic, id: string): AsyncResult<string[]> =>
  dump(restic, id, async ({ entries, findings }) => {
    for await (const entry of entries) void entry
    return notesOf(findings())
  })

export const fetchBackup = (restic: Restic, { id, file, name, clone }: FetchRequest): AsyncResult<SandboxFacts> =>
  dump(restic, id, async ({ facts, entries, findings }) => {
    const { spec, owned } = facts
    const parts = snapshotParts(spec.manifest.home)
    const removed = new Findings(parts)
    const about = (): About => ({
      ...{ holds: 'home', sandbox: clone ? spec.name : name, agent: spec.agent, ownedKeys: owned.keys },
      ...findings(),
      scrubbed: removed.found.scrubbed,
      leftOut: [...findings().leftOut, ...removed.found.leftOut],
      whole: !clone,
    })
    const write = (staged: string): Promise<void> =>
      writeArchive(staged, parts, clone ? withoutSecrets(entries, facts, removed) : entries, about)
    await publish(dirname(file), write, () => basename(file))
    return facts
  })

/** A clone must not get the other sandbox's tokens and logins, so it gets what a snapshot would hold. */
function withoutSecrets(entries: Entries, { spec, serverKey }: SandboxFacts, findings: Findings): Entries {
  const loggedOut = withSoundDatabases(entries, databaseRules(spec), (remark) => findings.remark(remark))
  return selectState(loggedOut, spec, serverKey ? [serverKey] : [], findings)
}
