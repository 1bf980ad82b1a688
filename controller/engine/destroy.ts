import { okAsync } from 'neverthrow'
import { planDestroy, type DestroyOptions } from '../../reconcilers/planner/destroy.ts'
import type { ReconcileRequest } from './apply/reconcile.ts'
import type { SandboxRef } from './context.ts'

export const PRUNING: DestroyOptions = { reason: "the sandbox's spec is gone", snapshot: true }

/** The request that destroys one sandbox, for `reconcileSandbox`. */
export const destroyRequest = (subject: SandboxRef, options: DestroyOptions): ReconcileRequest => ({
  subject,
  mode: {},
  plan: (view) => okAsync(planDestroy(subject.name, view, options)),
})
