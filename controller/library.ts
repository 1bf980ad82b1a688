// The types of the library's API, which index.ts implements. docs/library.md describes it.
import type { CreatedBackupsDocument } from './operations/backups/create.ts'
import type { BackupsDocument } from './operations/backups/list.ts'
import type { RestoreBackupRequest } from './operations/backups/restore.ts'
import type { VerifiedBackupsDocument, VerifyBackupsRequest } from './operations/backups/verify.ts'
import type { CopyDocument } from './operations/copy/copy.ts'
import type { DenialsDocument } from './operations/denials.ts'
import type { DestroyRequest } from './operations/destroy.ts'
import type { DoctorDocument, DoctorRequest } from './operations/doctor/doctor.ts'
import type { ApplyDocument } from './operations/documents/applied.ts'
import type { ProblemDocument } from './operations/documents/problems.ts'
import type { Progress } from './operations/documents/progress.ts'
import type { PlanDocument } from './operations/documents/steps.ts'
import type { EventsDocument, EventsRequest } from './operations/events.ts'
import type { ImportDocument, ImportRequest } from './operations/import/import.ts'
import type { LogsDocument, LogsRequest } from './operations/logs.ts'
import type { PauseDocument } from './operations/pause.ts'
import type { PinDocument } from './operations/pin.ts'
import type { PlanFile } from './operations/plan-file.ts'
import type { PlanRequest } from './operations/reconcile.ts'
import type { CreateDocument, CreateRequest } from './operations/snapshots/create.ts'
import type { SnapshotsDocument } from './operations/snapshots/list.ts'
import type { RestoreRequest } from './operations/snapshots/restore.ts'
import type { VerifyDocument, VerifyRequest } from './operations/snapshots/verify.ts'
import type { StatusDocument, StatusRequest } from './operations/status.ts'
import type { ValidateDocument } from './operations/validate.ts'
import type { SourceRequest } from './sources/spec-source.ts'
import type { WatchRequest } from './watch/run.ts'

export interface SandkeeperOptions {
  /** The default is the command line's, as `env` implies it. */
  stateDir?: string
  /** Replaces `process.env` for secrets, agents, OpenShell and `git fetch`. Include `PATH`. */
  env?: NodeJS.ProcessEnv
}

export interface CallOptions {
  /** If it throws, the call goes on, and its result has the warning `progress.failed`. */
  onProgress?(event: Progress): void
  /** Stops the call between steps. An agent that the call has stopped is started again first. */
  signal?: AbortSignal
}

export interface ConfirmOptions extends CallOptions {
  /** Return false to cancel. Without it, the call goes ahead. */
  confirm?(question: string): boolean | Promise<boolean>
}

/** What the command prints with `-o json`. The call failed if a problem has the severity `error`. */
export type Result<Document> = Document & { version: number; problems: ProblemDocument[] }

export interface Sandkeeper {
  /** Checks specs, without a gateway or secrets. */
  validate(options?: SourceRequest & CallOptions): Promise<Result<ValidateDocument>>
  /** Lists the steps that `reconcile` would run, and writes nothing. `plan` is absent if the specs are invalid. */
  plan(options?: PlanRequest & CallOptions): Promise<Result<PlanDocument & { plan?: PlanFile }>>
  /** Applies a plan. It fails with `plan.stale` if the specs or the sandboxes have changed since. */
  apply(plan: PlanFile, options?: CallOptions): Promise<Result<ApplyDocument>>
  /** Plans and applies. */
  reconcile(options?: PlanRequest & CallOptions): Promise<Result<ApplyDocument>>
  /** Reconciles and heals until `signal` aborts. Agents keep running afterwards. */
  watch(options: WatchRequest & CallOptions & { signal: AbortSignal }): Promise<Result<object>>
  status(options?: StatusRequest & CallOptions): Promise<Result<StatusDocument>>
  events(options?: EventsRequest & CallOptions): Promise<Result<EventsDocument>>
  logs(name: string, options?: LogsRequest & CallOptions): Promise<Result<LogsDocument>>
  /** Lists what the network policy refused. */
  denials(name: string, options?: CallOptions): Promise<Result<DenialsDocument>>
  /** Copies a file or a folder. One path is local, and the other is `NAME:PATH`. */
  cp(source: string, destination: string, options?: CallOptions): Promise<Result<CopyDocument>>
  restart(name: string, options?: CallOptions): Promise<Result<ApplyDocument>>
  pause(name: string, options?: CallOptions): Promise<Result<PauseDocument>>
  resume(name: string, options?: CallOptions): Promise<Result<PauseDocument>>
  /** Holds a host that pulls its specs at this commit, which may be abbreviated, until `unpin`. */
  pin(commit: string, options?: CallOptions): Promise<Result<PinDocument>>
  unpin(options?: CallOptions): Promise<Result<PinDocument>>
  /** Deletes sandboxes after a final snapshot. */
  destroy(options: DestroyRequest & ConfirmOptions): Promise<Result<PlanDocument>>
  /** Writes specs for sandboxes that already run. */
  import(options?: ImportRequest & CallOptions): Promise<Result<ImportDocument>>
  doctor(options?: DoctorRequest & CallOptions): Promise<Result<DoctorDocument>>
  /** With `paths` or `git`, `list` and `verify` read the repository of those specs' Host. */
  backups: {
    create(options: CreateRequest & CallOptions): Promise<Result<CreatedBackupsDocument>>
    list(name?: string, options?: SourceRequest & CallOptions): Promise<Result<BackupsDocument>>
    verify(options?: VerifyBackupsRequest & CallOptions): Promise<Result<VerifiedBackupsDocument>>
    /** Replaces the agent's home, credential files included, after a snapshot of the current one. */
    restore(name: string, options?: RestoreBackupRequest & ConfirmOptions): Promise<Result<ApplyDocument>>
  }
  snapshots: {
    create(options: CreateRequest & CallOptions): Promise<Result<CreateDocument>>
    list(name?: string, options?: CallOptions): Promise<Result<SnapshotsDocument>>
    verify(options?: VerifyRequest & CallOptions): Promise<Result<VerifyDocument>>
    /** Replaces the agent's home, after a snapshot of the current one. */
    restore(name: string, options?: RestoreRequest & ConfirmOptions): Promise<Result<ApplyDocument>>
    delete(name: string, ids: string[], options?: CallOptions): Promise<Result<SnapshotsDocument>>
  }
}
