// Writes a snapshot, or the whole copy that a replacement carries.
import { dirname, basename } from 'node:path'
import { printable } from '../../agents/archive/names.ts'
import { carriedParts, foldersToRead, inScope, snapshotParts } from '../../agents/archive/parts.ts'
import type { Remark } from '../../agents/shared/protocol.ts'
import type { Desired } from '../../reconcilers/model/desired.ts'
import type { CaptureSource, SnapshotRequest, Taken } from './archives.ts'
import { Findings, notesOf } from './findings.ts'
import { isHelper, readSandbox } from './capture-sources.ts'
import { credentialFiles, databaseRules, neverSaved, notState } from './scopes.ts'
import { selectState } from './select.ts'
import { publish } from './folder-store.ts'
import type { SnapshotStore } from './store.ts'
import { withSoundDatabases } from './spool.ts'
import { writeArchive } from './tar.ts'

/** Holes are read, summed and compressed as zeros, and a file with more of them would hold up every snapshot. */
export const MAX_HOLE_BYTES = 8 * 2 ** 30

/** Captures, scrubs and stores a snapshot. Throws on failure. `carried` is the file of the workspace copy. */
export async function takeSnapshot(store: SnapshotStore, request: SnapshotRequest, carried: string): Promise<Taken> {
  const { desired, from, occasion, secrets, ownedKeys } = request
  const { name, agent, manifest, snapshots } = desired
  const parts = snapshotParts(manifest.home)
  const findings = new Findings(parts)
  const isCredential = inScope(credentialFiles(desired))
  const onRemark = (remark: Remark): void => void (isCredential(remark.path) || findings.remark(remark))
  // To lose the conversations would be worse than to save a login with them.
  const lastCopy = occasion === 'before-restore' || occasion === 'final' || !isHelper(from)
  const databases = { ...databaseRules(desired), lastCopy }
  const capture = {
    folders: foldersToRead(manifest.home),
    exclude: notState(desired),
    databases,
    maxHoleBytes: MAX_HOLE_BYTES,
  }
  const read = readSandbox({ name, from, carried, request: capture, onRemark })
  const entries = selectState(
    isHelper(from) ? read : withSoundDatabases(read, databases, onRemark),
    desired,
    secrets,
    findings,
  )

  const about = { holds: 'home' as const, sandbox: name, agent, ownedKeys, exclude: snapshots.exclude }
  const { snapshot, soundness, ...added } = await store.add(request, (staged) =>
    writeArchive(staged, parts, entries, () => ({ ...about, ...findings.found })),
  )
  const unnoticed = soundness.unsound.filter((each) => !(each in findings.found.databases))
  const notes = [
    ...unnoticed.map((each) => `${each} was a sound database, and cannot be read as one now`),
    ...soundness.gone.map((each) => `the database ${each} is no longer there; the last snapshot with it is kept`),
  ]
  return {
    ...snapshot,
    worse: soundness.worse.map(printable),
    notes: [...notesOf(added.manifest), ...notes.map(printable)],
  }
}

/** Throws rather than leave an ordinary file behind. Gives notes. */
export async function saveWorkspace(desired: Desired, from: CaptureSource, carried: string): Promise<string[]> {
  const { name, agent, manifest } = desired
  const parts = carriedParts(manifest.home)
  const findings = new Findings(parts)
  const onRemark = (remark: Remark): void => {
    if (remark.is !== 'missed') return findings.remark(remark)
    throw new Error(
      printable(`${remark.path} cannot be copied (${remark.why}); make it readable, or move or delete it`),
    )
  }
  const request = {
    folders: foldersToRead(manifest.home),
    exclude: neverSaved(desired),
    databases: { ...databaseRules(desired), logins: undefined },
    maxHoleBytes: Number.MAX_SAFE_INTEGER,
  }
  const entries = readSandbox({ name, from, carried, request, onRemark })
  const about = { holds: 'workspace' as const, sandbox: name, agent, ownedKeys: [] }
  const written = await publish(
    dirname(carried),
    (staged) => writeArchive(staged, parts, entries, () => ({ ...about, ...findings.found })),
    () => basename(carried),
  )
  return notesOf(written.manifest)
}
