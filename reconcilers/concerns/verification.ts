// `verify`: learns what fails before a change, and probes the agent after it.
import { fileDrift } from '../compare/drift.ts'
import { isServing } from '../compare/launch.ts'
import { comparableProbes, probesFor, type Probe } from '../compare/verification.ts'
import { providersOf, type Target } from '../model/desired.ts'
import { ifPresent } from '../model/observation.ts'
import { same } from '../model/values.ts'
import { diagnose } from './diagnose.ts'
import { policy } from './policy.ts'
import { type Context, propose, type ReconcilerResult } from './reconciler.ts'

/** A change that is retried within this time sends no further message before it. */
const BASELINE_LASTS_MS = 15 * 60_000

const isChange = ({ target, view }: Context): boolean =>
  !target.fallback && target.running && target.revision !== view.record.applied?.revision

const labelsOf = (probes: Probe[]): string[] => probes.map(({ label }) => label)

/** Comes before any step that could affect the agent. Once the change has begun, the earlier baseline stays. */
export function baseline(context: Context): ReconcilerResult {
  const { target, observed } = context
  const { applied } = observed.revisions
  const probes = applied && isChange(context) ? comparableProbes(applied, target.desired, target.verify) : []
  const taken = observed.record.baseline
  const isFresh = taken?.for === target.revision && Math.abs(observed.now - taken.at) < BASELINE_LASTS_MS
  if (probes.length === 0 || isFresh || !runsLastWorkingSpec(context)) return propose()
  const reason = 'what fails already does not count against the change'
  return propose({ kind: 'agent.baseline', probes: labelsOf(probes), reason })
}

/** False while any part of a failed or interrupted change is in place, whose faults would excuse the next one's. */
function runsLastWorkingSpec({ target: next, observed }: Context): boolean {
  const { record, revisions, attached } = observed
  const desired = revisions.applied
  const inside = ifPresent(observed.inside)
  if (!record.applied || !desired || !inside) return false
  const target: Target = { ...next, ...record.applied, desired, fallback: true }
  // A check that asks for a restart is just what the baseline is to note.
  const view = { ...observed, checks: {} }
  const context: Context = { target, view, observed: view, steps: [], mode: {} }
  return (
    same(record.sandbox?.shape, desired.shape) &&
    isServing(target, view, 'api') &&
    !diagnose(context, 'api') &&
    fileDrift(desired, inside).length === 0 &&
    policy(context).unwrapOr(undefined)?.steps.length === 0 &&
    providersOf(desired).every((provider) => ifPresent(attached)?.includes(provider)) &&
    desired.credentials.every(({ provider, secret }) => record.credentials[provider] === secret.digest)
  )
}

/** Comes just before the commit, so that a run that is killed in between verifies again. */
export function verification(context: Context): ReconcilerResult {
  const { target, view } = context
  const probes = isChange(context) && !view.record.stalled ? probesFor(target.desired, target.verify) : []
  if (probes.length === 0) return propose()
  const reason = view.record.applied ? 'a change that fails this is rolled back' : 'the spec has not worked yet'
  return propose({ kind: 'agent.verify', probes: labelsOf(probes), reason })
}
