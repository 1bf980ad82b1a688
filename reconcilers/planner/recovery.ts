import { planDestroy } from './destroy.ts'
import { lastAppliedTarget } from './fallback.ts'
import type { Plan } from './pipeline.ts'
import { ruleOf } from '../steps/rules.ts'
import { hasReturned, isBroken, phaseOf, type ObservedState } from '../model/observed.ts'

const INTERRUPTED = 'an earlier destroy was interrupted'

/**
 * What an open journal still demands. Interrupted work towards a spec demands nothing of its own: every step is
 * idempotent and leaves its intent in the registry, so the ordinary plan finishes it.
 */
export function planRecovery(name: string, view: ObservedState): Plan | undefined {
  const { journal } = view
  const target = lastAppliedTarget(view)
  if (hasReturned(view) && journal?.purpose !== 'destroy') {
    return {
      name,
      purpose: 'undo',
      target,
      steps: [{ kind: 'sandbox.recall', reason: 'the sandbox that was missing has reappeared' }],
      problems: [],
    }
  }
  if (view.record.deleting?.final) return planDestroy(name, view, { reason: INTERRUPTED, snapshot: false })
  if (!journal || !target || journal.purpose === 'converge') return undefined
  if (journal.purpose === 'destroy') {
    // Until the delete has begun, the agent may have learnt more since its final snapshot.
    const snapshot = journal.steps
      .slice(phaseOf(view) === 'Deleting' ? journal.at : 0)
      .some(({ kind }) => kind === 'snapshot.create')
    return planDestroy(name, view, { reason: INTERRUPTED, snapshot })
  }

  const doubt = [view.sandbox, view.container].find((observation) => observation.is === 'unknown')
  if (doubt) return { name, purpose: 'undo', steps: [], problems: [{ ...doubt.why, sandbox: name }] }
  const failed = journal.steps[journal.at]
  const steps = failed ? (ruleOf(failed).undo?.(failed, view) ?? []) : []
  // Nothing can stop a sandbox in Error. The ordinary plan reports it.
  const possible = steps.filter(({ kind }) => kind !== 'sandbox.stop' || !isBroken(view))
  return possible.length > 0 ? { name, purpose: 'undo', target, steps: possible, problems: [] } : undefined
}
