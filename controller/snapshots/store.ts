// The seam for snapshot storage.
import type { Snapshot } from '../../reconcilers/model/retention.ts'
import type { RenameRequest, SnapshotRequest } from './archives.ts'
import type { Soundness } from './soundness.ts'
import type { ArchiveManifest } from './tar.ts'

/**
 * Where snapshots are kept. A snapshot's `file` is the path at which its archive can be read.
 * Methods throw on failure. The caller of `add`, `remove` and `endLineage` holds the sandbox's lock.
 */
export interface SnapshotStore {
  /** Registers a Host's `snapshotDir`, so that its snapshots are found after the sandbox or the setting has gone. */
  use(root: string): void
  /** The sandboxes that have a snapshot, destroyed ones included, sorted by name. */
  names(): string[]
  /** Oldest first. `root` is the Host's `snapshotDir`, which must still exist once it has been used. */
  list(name: string, root?: string): Snapshot[]
  /** Verifies the archive that `write` stages, publishes it, and only then applies the retention. */
  add(request: SnapshotRequest, write: (staged: string) => Promise<void>): Promise<AddedSnapshot>
  /** Moves snapshots to another name, in their order. A run that was cut short is finished by the next. Gives notes. */
  rename(request: RenameRequest): string[]
  /** Deletes a snapshot's archive. One that is already gone is no failure. */
  remove(file: string): void
  /** Marks the snapshots so far as those of a sandbox that was destroyed on purpose. */
  endLineage(name: string): void
}

export interface AddedSnapshot {
  snapshot: Snapshot
  manifest: ArchiveManifest
  soundness: Soundness
}
