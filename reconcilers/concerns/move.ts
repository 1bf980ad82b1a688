// A change of gateway or workspace. The new place is made ready while the old sandbox runs, and the old place keeps its
// providers until nothing can roll back to it.
import { err, ok, type Result } from 'neverthrow'
import { placeChanges } from '../compare/places.ts'
import { requireKnown } from '../model/observation.ts'
import type { ObservedState } from '../model/observed.ts'
import { observedAt, viewAt } from '../model/places.ts'
import { problem, type Problem, warning } from '../model/problem.ts'
import { describeLocation, type Location } from '../model/record.ts'
import type { Step } from '../model/step.ts'
import { same } from '../model/values.ts'
import { type Context, propose, type Proposal, type Reconciler, type ReconcilerResult } from './reconciler.ts'
import { replacementOf } from './replace.ts'

/** Where the next sandbox is created, if the view does not show that place: another one, or that of an adopted sandbox. */
function destinationOf(context: Context): Location | undefined {
  const { target, view } = context
  const { place } = target.desired
  if (view.record.adopted) return place
  if (same(place, view.record.place)) return undefined
  return view.sandbox.is === 'absent' || replacementOf(context) ? place : undefined
}

/** Runs a reconciler, and its steps, against the place where the next sandbox is created. */
export const atDestination =
  (reconcile: Reconciler): Reconciler =>
  (context) => {
    const place = destinationOf(context)
    if (!place) return reconcile(context)
    return reconcile({ ...context, view: viewAt(context.view, place) }).map(({ steps, problems }) => ({
      steps: steps.map((step) => ({ ...step, place })),
      problems,
    }))
  }

/** Refuses a move unless the new place answers, and has no sandbox of this name. */
export function vacancy(context: Context): ReconcilerResult {
  const place = destinationOf(context)
  const found = place && !same(place, context.view.record.place) && observedAt(context.view, place)
  if (!found) return propose()
  const where = describeLocation(place)
  return requireKnown(found.sandbox)
    .mapErr((why) => ({ ...why, message: `the sandbox cannot move to ${where}: ${why.message}` }))
    .andThen((taken) => {
      const next = 'Delete that sandbox, or choose another gateway or workspace.'
      return taken ? err(problem('move.taken', `${where} has a sandbox of this name already`, next)) : propose()
    })
}

/** Makes the spec's place the sandbox's own, once nothing of it is left at the old one. */
export function move({ target, view }: Context): ReconcilerResult {
  const [from, to] = [view.record.place, target.desired.place]
  if (view.sandbox.is !== 'absent' || same(from, to)) return propose()
  const reason = target.fallback ? 'the last spec that worked names that place' : 'the spec names that place'
  return propose({ kind: 'move.switch', from, to, reason, changes: placeChanges(from, to) })
}

/** Removes our providers from the places that the sandbox has left, or never reached. One that is down holds up nothing. */
export function leftBehind({ target, view }: Context): ReconcilerResult {
  if (view.record.applied?.revision !== target.revision) return propose()
  const outcomes = removalsElsewhere(view, 'the sandbox is not there')
  return ok<Proposal>({
    steps: outcomes.flatMap((each) => each.unwrapOr([])),
    problems: outcomes.flatMap((each) =>
      each.isErr() ? warning(each.error.code, each.error.message, each.error.next) : [],
    ),
  })
}

/** For each other place that has providers of ours, the steps that remove them, or why that is impossible just now. */
export function removalsElsewhere(view: ObservedState, reason: string): Result<Step[], Problem>[] {
  const { record } = view
  // An adopted sandbox has providers of ours only from a take-over that did not happen.
  const unused = record.adopted && Object.keys(record.credentials).length > 0 ? [record] : []
  return [...unused, ...(record.elsewhere ?? [])].map(({ place, credentials }) => {
    const { providers } = viewAt(view, place)
    if (providers.is !== 'unknown')
      return ok(
        Object.keys(credentials).map((provider): Step => ({ kind: 'credential.remove', provider, place, reason })),
      )
    if (providers.why.code === 'gateway.unknown')
      return ok([{ kind: 'move.forget', from: place, reason: 'that gateway is no longer registered' }])
    const message = `the sandbox's providers on ${describeLocation(place)} cannot be removed: ${providers.why.message}`
    const next = `Make that gateway reachable. If it is gone for good, run: openshell gateway remove ${place.gateway}`
    return err(problem('move.left-behind', message, next))
  })
}
