import { err } from 'neverthrow'
import { diff } from '../compare/changes.ts'
import { problem, warning, type Problem } from '../model/problem.ts'
import { describeLocation } from '../model/record.ts'
import { requireKnown } from '../model/observation.ts'
import type { ObservedState } from '../model/observed.ts'
import { propose, report, type Context, type ReconcilerResult, type PlanError } from './reconciler.ts'

/** Refuses a sandbox that is not provably ours. */
export function ownership({ view }: Context): ReconcilerResult {
  const stalling = (why: Problem): PlanError => ({ ...why, stall: why.code === 'gateway.login' })
  return requireKnown(view.sandbox)
    .mapErr(stalling)
    .andThen((sandbox) => {
      const where = describeLocation(view.record.place)
      if (sandbox?.owner === 'foreign' || sandbox?.owner === 'adopted') {
        const message = `a sandbox of this name on ${where} was not created by sandkeeper`
        return err(
          problem(
            'sandbox.foreign',
            message,
            'Choose another name. To manage the existing sandbox as it is, set "adopt: true".',
          ),
        )
      }
      if (sandbox?.owner === 'unregistered') {
        const message = `a sandbox of this name on ${where} was created by sandkeeper, but is not in this state folder's registry`
        const next = 'Use the state folder that created it, with --state-dir. If that is lost, run "sandkeeper import".'
        return err(problem('sandbox.unregistered', message, next))
      }
      const clash = nameConflict(view)
      if (clash && !sandbox) return err(clash)
      return clash ? report(warning(clash.code, clash.message, clash.next)) : propose()
    })
}

/** OpenShell files forwards by name alone, so a stop or delete here would end the other sandbox's too. */
export function nameConflict({ nameConflicts: [other] }: ObservedState): Problem | undefined {
  const next = "OpenShell cannot tell two such sandboxes' forwards apart. Rename or remove one."
  return other && problem('sandbox.foreign', `another sandbox of this name exists on ${describeLocation(other)}`, next)
}

/** A new sandbox can take another image, size or gateway, but not another agent or runtime. An adopted one stays put. */
export function immutableFields({ target: { desired }, view }: Context): ReconcilerResult {
  const { sandbox, place, carry } = view.record
  if (!carry && (view.sandbox.is !== 'present' || (sandbox?.id === undefined && !desired.adopt))) return propose()
  const canMove = !desired.adopt && place.runtime === desired.place.runtime
  const changes = diff(
    { place: describeLocation(place), agent: sandbox?.shape.agent ?? desired.agent },
    { place: describeLocation(canMove ? place : desired.place), agent: desired.agent },
  )
  if (changes.length === 0) return propose()

  const location = desired.adopt ? 'location (runtime, gateway, workspace)' : 'runtime'
  const message = `the sandbox's ${changes.map(({ what }) => (what === 'place' ? location : what)).join(' and ')} cannot change`
  const next = `Revert the change, or run "sandkeeper destroy ${desired.name}", which keeps a snapshot, and reconcile.`
  return err({
    ...problem('sandbox.immovable', message, next),
    blocked: { kind: 'sandbox.delete', empty: false, reason: message, changes },
  })
}
