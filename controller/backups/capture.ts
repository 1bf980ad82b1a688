// Reads a sandbox for a backup. Unlike a snapshot, nothing is scrubbed or excluded.
import type { Entries } from '../../agents/archive/entry.ts'
import { foldersToRead, nameOf, snapshotParts } from '../../agents/archive/parts.ts'
import type { Remark } from '../../agents/shared/protocol.ts'
import { isHelper, readSandbox } from '../snapshots/capture-sources.ts'
import { Findings } from '../snapshots/findings.ts'
import { databaseRules, neverSaved } from '../snapshots/scopes.ts'
import { judge, type Soundness } from '../snapshots/soundness.ts'
import { withSoundDatabases } from '../snapshots/spool.ts'
import { MAX_HOLE_BYTES } from '../snapshots/take.ts'
import type { BackupRequest } from './backups.ts'
import { type Tail, writeBackup } from './format.ts'

export interface Captured extends Soundness {
  findings: Tail
}

/** The bytes of a backup. `atEnd` is called before the last of them, and can still refuse the backup by throwing. */
export function capture(
  { facts, from, sound: before }: BackupRequest,
  carried: string,
  atEnd: (captured: Captured) => void,
): AsyncIterable<Buffer> {
  const { name, manifest } = facts.spec
  const parts = snapshotParts(manifest.home)
  const findings = new Findings(parts)
  const onRemark = (remark: Remark): void => findings.remark(remark)
  const databases = { ...databaseRules(facts.spec), logins: undefined }
  const request = {
    folders: foldersToRead(manifest.home),
    exclude: neverSaved(facts.spec),
    databases,
    maxHoleBytes: MAX_HOLE_BYTES,
  }
  const read = readSandbox({ name, from, carried, request, onRemark })

  /** Those of the earlier databases that are still files. */
  const files: Record<string, string> = {}
  async function* entries(): Entries {
    for await (const entry of isHelper(from) ? read : withSoundDatabases(read, databases, onRemark)) {
      const path = nameOf(parts, entry.path)
      if (entry.type === 'file' && before.includes(path)) files[path] = ''
      yield entry
    }
  }
  return writeBackup(facts, entries(), () => {
    atEnd({ findings: findings.found, ...judge({ ...findings.found, files }, [{ sound: before }]) })
    return findings.found
  })
}
