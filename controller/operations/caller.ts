// What every operation gets from its caller, and what it gives back. Operations never print, prompt or exit.
import type { Problem } from '../../reconcilers/model/problem.ts'
import type { Rollout } from '../../reconcilers/model/rollout.ts'
import type { Plan } from '../../reconcilers/planner/pipeline.ts'
import type { Reporter } from '../engine/context.ts'
import type { Dependencies } from '../engine/dependencies.ts'
import type { AsyncResult } from '../util/result.ts'

export interface Caller {
  /** An absolute path. */
  stateDir: string
  /** Where `fromEnv` secrets are read. */
  env: NodeJS.ProcessEnv
  /** Dependencies cache what they learn about a gateway, so each operation asks for new ones. */
  newDeps(): Dependencies
  progress: ProgressListener
  /** Asked before data is deleted or replaced. An error cancels the operation. */
  confirm(question: string): AsyncResult<void>
  /** Once aborted, no further step starts, except those that bring a stopped agent back. */
  signal?: AbortSignal
}

export interface ProgressListener extends Reporter {
  /** These plans are about to be applied, their deferred steps in the stages of `rollout`. */
  planned?(plans: Plan[], rollout?: Rollout): void
  /** A plan has steps on a runtime that does not isolate. */
  notIsolated?(message: string): void
  /** Between these two calls the self-test owns resources on a gateway, which an abort lets it remove. */
  selfTestStarted?(): void
  selfTestEnded?(): void
  selfTestProgress?(message: string): void
  copying?(progress: CopyProgress): void
}

/** What `cp` has moved so far. The total is known only for a copy into a sandbox. */
export interface CopyProgress {
  sandbox: string
  files: number
  bytes: number
  totalBytes?: number
}

/** The result of an operation that ran. `json` is absent if its problems stopped it before it had any. */
export interface Report<Document> {
  json?: Document
  problems: Problem[]
}

/** A report that always has its document. */
export type FullReport<Document> = Required<Report<Document>>
