import type { Desired } from '../../reconcilers/model/desired.ts'
import type { SandboxRecord } from '../../reconcilers/model/record.ts'
import type { Snapshot } from '../../reconcilers/model/retention.ts'
import type { SnapshotTrigger } from '../../reconcilers/model/step.ts'
import type { AsyncResult } from '../util/result.ts'
import type { ContainerEngine, Runtime } from '../runtimes/runtime.ts'

/** Snapshots, and the whole copy that a replacement carries. A file is listed only once it has been read back. */
export interface Archives {
  /** Oldest first. It also searches `folder`, a Host's `snapshotDir`. */
  list(name: string, folder?: string): AsyncResult<Snapshot[]>
  /** The snapshots of every sandbox, destroyed ones included: by sandbox name, and then oldest first. */
  listAll(): AsyncResult<Snapshot[]>
  /** Reads a whole archive and checks it against its manifest. Returns notes on what it left out or scrubbed. */
  inspect(file: string): AsyncResult<string[]>
  /** Deletes snapshots. The caller holds the sandbox's lock, and has checked that no restore needs them. */
  remove(files: string[]): AsyncResult<void>
  /** Remembers a `snapshotDir`, for the commands that read no specs. */
  useFolder(folder: string): AsyncResult<void>
  /** Fails unless the file is a sound snapshot of this kind of agent. */
  verify(file: string, desired: Desired): AsyncResult<unknown>
  /** Marks a sandbox's snapshots as those of one that was destroyed on purpose. */
  endLineage(name: string): AsyncResult<void>
  /** Gives a renamed sandbox the snapshots of its old name. The caller holds both names' locks. Returns notes. */
  renameSnapshots(request: RenameRequest): AsyncResult<string[]>
  /** Also applies the retention of `desired`. */
  snapshot(request: SnapshotRequest): AsyncResult<Taken>
  /** Fails where the sandbox has no room to take the file and unpack it. It changes nothing. */
  checkRoom(request: Pick<RestoreRequest, 'desired' | 'runtime' | 'file'>): AsyncResult<void>
  /** Its problem says `untouched` where the home is known to be whole. */
  restore(request: RestoreRequest): AsyncResult<Restored>

  hasCarried(name: string): AsyncResult<boolean>
  /** Gives its warnings. It fails rather than leave out an ordinary file. */
  saveWorkspace(desired: Desired, from: CaptureSource): AsyncResult<string[]>
  /** Gives notes on what a mount would have hidden. */
  restoreWorkspace(desired: Desired, runtime: Runtime): AsyncResult<string[]>
  /** Gives the carried copy a second name, in the folder of sandbox `to`. */
  linkCarried(from: string, to: string): AsyncResult<void>
  discardCarried(name: string): AsyncResult<void>
}

/** Where a sandbox's files are read: through the helper, through the engine, or from the carried copy. */
export type CaptureSource = { runtime: Runtime } | { engine: ContainerEngine; container: string } | 'carried'

export interface SnapshotRequest {
  desired: Desired
  from: CaptureSource
  occasion: SnapshotTrigger
  now: number
  lineage?: SandboxRecord['lineage']
  /** Values to scrub. */
  secrets: string[]
  ownedKeys: string[][]
}

export interface RenameRequest {
  from: string
  to: string
  /** The Host's `snapshotDir`. */
  folder?: string
  /** The sandbox's own, of which `to` may have newer snapshots already. */
  lineage?: string
}

export interface Taken extends Snapshot {
  notes: string[]
  /** Why it is marked as damaged: these databases were sound in an earlier snapshot. */
  worse: string[]
}

export interface RestoreRequest {
  desired: Desired
  runtime: Runtime
  file: string
  /** There was a home, and the last snapshot before a restore is of that. */
  keepLive: boolean
  /** The file of an earlier attempt, which may have been cut short. */
  unfinished?: string
  now: number
}

export interface Restored {
  /** Keys of the restored configuration that must go, unless the spec names them. */
  staleKeys: string[][]
  notes: string[]
}
