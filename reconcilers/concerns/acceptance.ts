import { err, ok, type Result } from 'neverthrow'
import { diff } from '../compare/changes.ts'
import { failedAnotherVerify } from '../compare/verification.ts'
import { launchSecrets, type Secret, type Lifecycle } from '../model/desired.ts'
import { problem, type Problem } from '../model/problem.ts'
import { isRegistered } from '../model/record.ts'
import { canonical, mapValues, same } from '../model/values.ts'
import type { Step } from '../model/step.ts'
import { arrivalOf } from './arrival.ts'
import { propose, type Context, type ReconcilerResult } from './reconciler.ts'

/** Brings the registry, the stored revision and the stored secrets in line with the spec. */
export function acceptance(context: Context): ReconcilerResult {
  const { target, view } = context
  const { record, secrets } = view
  const unstored = launchSecrets(target.desired).filter(({ digest }) => !secrets.stored.includes(digest))
  const steps: Step[] = []

  const changes = isRegistered(record) ? diff(factsOf({ ...record, paused: record.paused.spec }), factsOf(target)) : []
  if (!isRegistered(record)) steps.push({ kind: 'spec.accept', reason: 'the spec is new' })
  else if (changes.length > 0 || (!target.fallback && target.revision !== record.target)) {
    steps.push({ kind: 'spec.accept', reason: 'the spec changed', changes })
  } else if (!target.fallback && failedAnotherVerify(record, target)) {
    steps.push({ kind: 'spec.accept', reason: 'verify changed since the spec failed it' })
  } else if (!same({ ...record.source, root: '' }, { ...target.source, root: '' }))
    steps.push({ kind: 'spec.accept', reason: 'the spec file moved' })
  else if (unstored.some(({ digest }) => secrets.readable.includes(digest))) {
    steps.push({ kind: 'spec.accept', reason: 'a stored secret is missing' })
  }

  const lacksKey = !target.desired.serverKey && !target.desired.adopt && secrets.generatedKey === undefined
  // A backup brings its key along.
  if (lacksKey && !arrivalOf(context).from) {
    steps.push({ kind: 'key.generate', reason: 'serverKey is not set' })
  }
  return needSecrets(context, unstored).map((problems) => ({ steps, problems }))
}

function factsOf({ source, labels, running, paused, replace, protect }: Lifecycle): Record<string, string> {
  return mapValues({ source: source.id, labels: canonical(labels), running, paused, replace, protect }, String)
}

/** Refuses an apply that needs a value which this shell lacks. A dry run goes on, and warns. */
export function needSecrets({ view, mode }: Context, secrets: Secret[]): Result<Problem[], Problem> {
  const lacking = secrets.filter(({ digest }) => !view.secrets.readable.includes(digest))
  if (lacking.length === 0) return ok([])
  const missing = problem(
    'secret.needed',
    `applying needs a secret that this shell cannot read: ${lacking.map(({ reference }) => reference).join(', ')}`,
    'Set the variable or supply the file, and run again.',
  )
  return mode.dryRun ? ok([{ ...missing, severity: 'warning' }]) : err(missing)
}

/** Marks the spec as working once its agent is up and verified. Until then, the previous spec remains the rollback target. */
export function commit({ target, view: { record } }: Context): ReconcilerResult {
  if (record.stalled || same(record.applied, { revision: target.revision, ports: target.ports })) return propose()
  // With nothing to roll back to, the spec that is maintained is the one that has not passed.
  if (target.fallback && record.unverified && target.revision === record.target) return propose()
  return propose({ kind: 'spec.commit', reason: 'a later change that fails rolls back to this spec' })
}

/**
 * Defers the commit of a port change until the new ports are forwarded. Otherwise a failed forward causes no rollback.
 */
export function commitUnlessPortsMove(context: Context): ReconcilerResult {
  const { applied } = context.view.record
  return applied && !same(applied.ports, context.target.ports) ? propose() : commit(context)
}
