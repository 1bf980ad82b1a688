import { ok, type Result } from 'neverthrow'
import type { Target } from '../model/desired.ts'
import type { Problem } from '../model/problem.ts'
import type { Step } from '../model/step.ts'
import type { ObservedState } from '../model/observed.ts'

export interface Context {
  target: Target
  /** The predicted state after `steps`, the steps planned so far. */
  view: ObservedState
  /** The state as observed, before any step. */
  observed: ObservedState
  steps: Step[]
  mode: PlanFlags
}

export interface PlanFlags {
  dryRun?: boolean
  takeOver?: boolean
  /** Restart the agent although nothing is wrong. */
  restart?: boolean
  allowReplace?: boolean
  /** Create a missing sandbox from its backup or snapshot, also one that another host has not handed over. */
  recover?: boolean
  /** Pass over a sandbox's backups. */
  startFresh?: boolean
  /** The ids of the backups that could not be read back in this run. */
  corruptBackups?: string[]
  /** The plan has the sandbox's spec, and so knows which host is to run it. */
  declared?: boolean
  /** Another sandbox whose replacement failed, which halts the rest. */
  haltedBy?: string
  /** A rollout has not come to this sandbox, so a change that interrupts its agent is deferred. */
  awaitsTurn?: boolean
  /** Restore this snapshot file. */
  restore?: string
  /** The backup that is first fetched to that file. */
  restoreBackup?: { id: string; clone: boolean }
  /** Why the scheduled backup of this run failed. It is not tried again. */
  backupFailed?: Problem
  /** This plan continues an earlier plan of the same run. */
  continued?: boolean
  /** A stop and a start have failed to end the sandbox's Error in this run. */
  recoveryFailed?: boolean
  /** Why the gateway's resource admission has refused to start the sandbox in this run. */
  startRefusal?: Problem
  /** Maintain the last working spec, and leave a pending change to a later plan. */
  repairOnly?: boolean
  /** This plan rolls back a change that has just failed. */
  rollback?: boolean
}

export interface Proposal {
  steps: Step[]
  /** Reported beside the steps, which still run. */
  problems?: Problem[]
}

/**
 * `blocked` is the step that the error prevents. `stall` means that a retry cannot help, and `holds` that the agent must
 * not run meanwhile.
 */
export type PlanError = Problem & { blocked?: Step; stall?: boolean; holds?: boolean }

/** An error refuses the whole target, before any step has run. */
export type ReconcilerResult = Result<Proposal, PlanError>
/** A pure function that proposes the steps for one concern, such as forwards or credentials. */
export type Reconciler = (context: Context) => ReconcilerResult

export const propose = (...steps: Step[]): ReconcilerResult => ok({ steps })
/** Proposes no step, and reports problems without refusing the plan. */
export const report = (...problems: Problem[]): ReconcilerResult => ok({ steps: [], problems })
export const isPlanned = ({ steps }: Context, kind: Step['kind']): boolean => steps.some((step) => step.kind === kind)
