import type { Plan } from '../../reconcilers/planner/pipeline.ts'
import type { Problem } from '../../reconcilers/model/problem.ts'
import type { Step } from '../../reconcilers/model/step.ts'
import { createLimiters, type Limiters } from '../util/limiter.ts'
import type { AsyncResult } from '../util/result.ts'
import { type Installation, loadInstallation } from '../state/identity.ts'
import type { Dependencies } from './dependencies.ts'
import type { Desired, Lifecycle } from '../../reconcilers/model/desired.ts'
import type { Location } from '../../reconcilers/model/record.ts'

/** The context of one command or one watcher. */
export interface RunContext {
  deps: Dependencies
  identity: Installation
  reporter: Reporter
  slots: Limiters
  /** Once aborted, no further step starts. */
  signal?: AbortSignal
}

export interface Reporter {
  /** The plan that will run differs from the one that was shown. */
  replanned?(plan: Plan, why: string): void
  stepStarted?(name: string, step: Step): void
  stepEnded?(name: string, ran: StepResult, problem?: Problem): void
  /** A stage has begun or soaks, or the rollout has halted, resumed or ended. */
  rolloutChanged?(message: string): void
}

/** The secret values that this process could read, by keyed digest. Only effects receive them. */
export type SecretValues = ReadonlyMap<string, string>

/** Fails if the registry cannot be read. Without `writes`, it creates nothing, not even the installation's identity. */
export function openContext(
  deps: Dependencies,
  options: { writes: boolean; reporter?: Reporter; signal?: AbortSignal },
): AsyncResult<RunContext> {
  const { writes, reporter = {}, signal } = options
  return deps.store.registry
    .read()
    .andThen(() => loadInstallation(deps.store.disk, writes))
    .map((identity) => ({ deps, identity, reporter, signal, slots: createLimiters() }))
}

export interface StepResult {
  step: Step
  failed: boolean
  /** True if the step was part of a rollback. */
  rollback: boolean
  notes: string[]
}

/** The sandbox to observe. Without `desired`, the registry says what it is. */
export interface SandboxRef {
  name: string
  desired?: Desired
  lifecycle?: Lifecycle
  /** Also look for a snapshot of an earlier sandbox to start from. */
  recover?: boolean
  /** The watcher's last pass saw its agent run. */
  wasRunning?: boolean
  /** Every location in use, for finding name conflicts. */
  locations: Location[]
  secrets: SecretValues
}
