// The seam for backups.
import type { Backup } from '../../reconcilers/model/backup.ts'
import type { Desired } from '../../reconcilers/model/desired.ts'
import type { SandboxRecord } from '../../reconcilers/model/record.ts'
import type { CaptureSource } from '../snapshots/archives.ts'
import type { AsyncResult } from '../util/result.ts'

/** A repository, with the values that open it. */
export interface Repository {
  location: string
  password: string
  /** Further variables for restic: those that are secret, and those that a message may show. */
  env: Record<string, string>
  plainEnv?: Record<string, string>
  /** Cancels the calls that are made with this. */
  signal?: AbortSignal
}

/** Every call ends in a bounded time, also where the repository is down. No problem holds a secret. */
export interface Backups {
  /** Whether restic is on the PATH. It starts no process. */
  isInstalled(): boolean
  /** The version of restic. Fails if that is missing or too old. */
  version(): AsyncResult<string>
  /**
   * The backups of every sandbox and host, oldest first, or undefined where there is provably no repository. One that
   * cannot be read is a failure. It writes nothing.
   */
  list(repository: Repository): AsyncResult<Backup[] | undefined>
  /** As `list`, but it creates the repository where there is provably none. */
  open(repository: Repository): AsyncResult<Backup[]>
  /** Streams a sandbox into an opened repository. A stream that is cut short leaves no backup. */
  create(repository: Repository, request: BackupRequest): AsyncResult<Created>
  /** Removes backups, and at most once a day frees the room that only they used. */
  forget(repository: Repository, ids: string[], now: number): AsyncResult<void>
  /** Reads a whole backup, and gives notes on what it lacks. */
  verify(repository: Repository, id: string): AsyncResult<string[]>

  /** Where a backup is fetched to for this sandbox. */
  fileFor(name: string, id: string): string
  /** Writes a verified archive, which `Archives.restore` takes for the sandbox `name`. */
  fetch(repository: Repository, request: FetchRequest): AsyncResult<SandboxFacts>
  /** Deletes what was fetched for a sandbox, except the file `needed`. The caller holds the sandbox's lock. */
  discardFetched(name: string, needed?: string): AsyncResult<void>
}

/** What a backup holds beside the sandbox's files. */
export interface SandboxFacts {
  /** Absent for an adopted sandbox whose spec names none. */
  serverKey?: string
  ports: Record<string, number>
  /** The configuration keys and the files in the home that sandkeeper wrote. */
  owned: Pick<SandboxRecord['owned'], 'keys' | 'files'>
  /** The applied spec. Its secrets are references, with digests that only the host that made it can compare. */
  spec: Desired
}

export interface BackupRequest {
  about: Omit<Backup, 'id' | 'damaged' | 'bytes' | 'addedBytes'>
  facts: SandboxFacts
  from: CaptureSource
  /** The databases that the last good backup holds sound. */
  sound: string[]
}

export interface Created {
  backup: Backup
  notes: string[]
  /** The databases that it holds sound. */
  sound: string[]
  /** Why it is marked as damaged: these databases were sound before. */
  worse: string[]
  /** The databases of the home that the last backup held, and that are no longer there. */
  gone: string[]
}

export interface FetchRequest {
  id: string
  file: string
  /** The sandbox that it is restored into. */
  name: string
  /** The backup is another sandbox's, so it is restored as a clone: without secrets, and with jobs paused. */
  clone?: boolean
}
