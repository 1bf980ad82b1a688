/// <reference types="node" preserve="true" />
// The library: a thin caller of the operations, like the command line.
import { err, errAsync, ok, ResultAsync } from 'neverthrow'
import { errorMessage } from '../agents/shared/errors.ts'
import { problem, type Problem, warning } from '../reconcilers/model/problem.ts'
import type { ConfirmOptions, Result, Sandkeeper, SandkeeperOptions } from './library.ts'
import { createBackups } from './operations/backups/create.ts'
import { listBackups } from './operations/backups/list.ts'
import { restoreBackup } from './operations/backups/restore.ts'
import { verifyBackups } from './operations/backups/verify.ts'
import type { Caller, Report } from './operations/caller.ts'
import { copy } from './operations/copy/copy.ts'
import { denials } from './operations/denials.ts'
import { destroy } from './operations/destroy.ts'
import { doctor } from './operations/doctor/doctor.ts'
import { JSON_VERSION, problemAsJson } from './operations/documents/problems.ts'
import { type Progress, progressAsJson } from './operations/documents/progress.ts'
import { planAsJson } from './operations/documents/steps.ts'
import { events } from './operations/events.ts'
import { importSandboxes } from './operations/import/import.ts'
import { logs } from './operations/logs.ts'
import { pause, resume } from './operations/pause.ts'
import { pin, unpin } from './operations/pin.ts'
import { checkPlan, planFileOf } from './operations/plan-file.ts'
import { apply, plan, reconcile } from './operations/reconcile.ts'
import { restart } from './operations/restart.ts'
import { createSnapshots } from './operations/snapshots/create.ts'
import { deleteSnapshots } from './operations/snapshots/delete.ts'
import { listSnapshots } from './operations/snapshots/list.ts'
import { restoreSnapshot } from './operations/snapshots/restore.ts'
import { verifySnapshots } from './operations/snapshots/verify.ts'
import { stateFolder } from './operations/state-folder.ts'
import { status } from './operations/status.ts'
import { validate } from './operations/validate.ts'
import type { AsyncResult } from './util/result.ts'
import { runWatcher, type WatchHooks } from './watch/run.ts'
import { createDependencies } from './wiring.ts'

export type { CallOptions, ConfirmOptions, Result, Sandkeeper, SandkeeperOptions } from './library.ts'
export type { BackupDocument as Backup } from './operations/backups/list.ts'
export type { ProblemDocument as Problem } from './operations/documents/problems.ts'
export type { Progress } from './operations/documents/progress.ts'
export type { StepDocument as Step } from './operations/documents/steps.ts'
export type { PlanFile } from './operations/plan-file.ts'
export type { SnapshotDocument as Snapshot } from './operations/snapshots/list.ts'
export type { RemoteDashboard } from './operations/dashboard.ts'
export type { Status } from './operations/status.ts'

type Emit = (event: Progress) => void

/**
 * Returns the operations on one state folder. They never print, prompt or exit. An expected failure is an entry in a
 * result's `problems`; only a bug rejects. Instances share no state, and creating one touches no file.
 */
export function createSandkeeper({ stateDir: given, env = process.env }: SandkeeperOptions = {}): Sandkeeper {
  const stateDir = stateFolder(given || env.SANDKEEPER_STATE_DIR, env)
  const withHost = <T extends { host?: string }>(options: T): T => ({
    ...options,
    host: options.host ?? env.SANDKEEPER_HOST,
  })

  /** Runs one operation. `blank` stands in for its document if it fails. */
  async function call<Document>(
    { onProgress, signal, confirm }: ConfirmOptions,
    blank: NoInfer<Document>,
    operation: (caller: Caller, emit: Emit) => AsyncResult<Report<Document>>,
  ): Promise<Result<Document>> {
    const warnings: Problem[] = []
    // An exception between two steps could leave an agent stopped.
    const emit: Emit = (event) => {
      try {
        onProgress?.(structuredClone(event))
      } catch (error) {
        warnings[0] ??= warning('progress.failed', `onProgress threw: ${errorMessage(error)}`)
      }
    }
    const caller: Caller = {
      stateDir,
      env,
      signal,
      newDeps: () => createDependencies(stateDir, env),
      progress: progressAsJson(emit),
      confirm: (question) =>
        ResultAsync.fromSafePromise(Promise.resolve(confirm ? confirm(question) : true)).andThen((yes) =>
          yes ? ok() : err(problem('consent.refused', 'cancelled; nothing was changed')),
        ),
    }
    const started = signal?.aborted
      ? errAsync(problem('run.interrupted', 'the call was aborted before it started'))
      : operation(caller, emit)
    const { json = blank, problems } = await started.match(
      (report) => report,
      (why): Report<Document> => ({ problems: [why] }),
    )
    // The copy drops undefined fields as `-o json` does, and shares nothing with our caches.
    const document = { version: JSON_VERSION, ...json, problems: [...problems, ...warnings].map(problemAsJson) }
    return JSON.parse(JSON.stringify(document)) as Result<Document>
  }

  const noRun = { steps: [], sandboxes: [] }
  const noStatus = { sandboxes: [], watcher: null, sources: [], failures: [], rollout: null }
  return {
    validate: (options = {}) => call(options, { sandboxes: [] }, (caller) => validate(caller, withHost(options))),
    plan: (options = {}) =>
      call(options, { steps: [] }, (caller) =>
        plan(caller, withHost(options)).map(({ json, prepared, problems }) => ({
          json: json && { ...json, ...(prepared && { plan: planFileOf(prepared, options) }) },
          problems,
        })),
      ),
    apply: (saved, options = {}) =>
      call(options, noRun, (caller) => checkPlan(saved).asyncAndThen((checked) => apply(caller, checked))),
    reconcile: (options = {}) => call(options, noRun, (caller) => reconcile(caller, withHost(options))),
    watch: (options) =>
      call(options, {}, (caller, emit) =>
        runWatcher({ ...caller, signal: options.signal }, withHost(options), watchHooks(emit)),
      ),
    status: (options = {}) => call(options, noStatus, (caller) => status(caller, options)),
    events: (options = {}) => call(options, { events: [] }, (caller) => events(caller, options)),
    logs: (name, options = {}) => call(options, { name, lines: [] }, (caller) => logs(caller, name, options)),
    denials: (name, options = {}) => call(options, { name, denials: [] }, (caller) => denials(caller, name)),
    cp: (source, destination, options = {}) =>
      call(options, { name: '', destination: '', files: 0, bytes: 0 }, (caller) => copy(caller, source, destination)),
    restart: (name, options = {}) => call(options, noRun, (caller) => restart(caller, name)),
    pause: (name, options = {}) => call(options, { name }, (caller) => pause(caller, name)),
    resume: (name, options = {}) => call(options, { name }, (caller) => resume(caller, name)),
    pin: (commit, options = {}) => call(options, { pins: [] }, (caller) => pin(caller, commit)),
    unpin: (options = {}) => call(options, { pins: [] }, unpin),
    destroy: (options) => call(options, { steps: [] }, (caller) => destroy(caller, options)),
    import: (options = {}) => call(options, { sandboxes: [] }, (caller) => importSandboxes(caller, withHost(options))),
    doctor: (options = {}) => call(options, { checks: [] }, (caller) => doctor(caller, withHost(options))),
    backups: {
      create: (options) =>
        call(options, { steps: [], backups: [], missed: [] }, (caller) => createBackups(caller, options)),
      list: (name, options = {}) =>
        call(options, { backups: [] }, (caller) => listBackups(caller, name, withHost(options))),
      verify: (options = {}) => call(options, { backups: [] }, (caller) => verifyBackups(caller, withHost(options))),
      restore: (name, options = {}) => call(options, noRun, (caller) => restoreBackup(caller, name, options)),
    },
    snapshots: {
      create: (options) =>
        call(options, { steps: [], snapshots: [], missed: [] }, (caller) => createSnapshots(caller, options)),
      list: (name, options = {}) => call(options, { snapshots: [] }, (caller) => listSnapshots(caller, name)),
      verify: (options = {}) => call(options, { snapshots: [] }, (caller) => verifySnapshots(caller, options)),
      restore: (name, options = {}) => call(options, noRun, (caller) => restoreSnapshot(caller, name, options)),
      delete: (name, ids, options = {}) =>
        call(options, { snapshots: [] }, (caller) => deleteSnapshots(caller, name, ids)),
    },
  }
}

const watchHooks = (emit: Emit): WatchHooks => ({
  report: (sandbox, problems, drift) =>
    emit({ type: 'watched', sandbox, problems: problems.map(problemAsJson), drift: planAsJson(drift ? [drift] : []) }),
  failed: (why) => emit({ type: 'watched', problems: [problemAsJson(why)], drift: [] }),
})
