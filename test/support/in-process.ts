import { join } from 'node:path'
import { ResultAsync } from 'neverthrow'
import { applyFleet, planFleet } from '../../controller/engine/fleet-run.ts'
import { createDependencies } from '../../controller/wiring.ts'
import { openContext } from '../../controller/engine/context.ts'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { resolveSpecs } from '../../controller/engine/resolve.ts'

/** Applies a project's specs from within the test, so that it can act just before a call of the helper. */
export const applyInProcess = (project, beforeGuestCall) =>
  applyWith(project, (real) => ({
    guest: (name, operation, request, timeoutMs) =>
      ResultAsync.fromSafePromise(beforeGuestCall(operation, request)).andThen(() =>
        real.guest(name, operation, request, timeoutMs),
      ),
  }))

/** The same, with the parts of each runtime that `replacing` gives, and for the sandboxes that `isChosen`. */
export async function applyWith(project, replacing, isChosen = (_name) => true) {
  const real = createDependencies(project.state, project.env)
  const runtime = (place) => ({ ...real.runtime(place), ...replacing(real.runtime(place)) })
  const context = (await openContext({ ...real, runtime }, { writes: true }))._unsafeUnwrap()
  const specs = await loadSpecs([join(project.dir, 'specs')])
  const { resolvedSpecs, secrets } = (await resolveSpecs(context, specs, project.env))._unsafeUnwrap()
  const selected = resolvedSpecs.filter(({ desired }) => isChosen(desired.name))
  const pass = { selected, others: resolvedSpecs.filter((each) => !selected.includes(each)), secrets, mode: {} }
  return applyFleet(context, pass, (await planFleet(context, pass))._unsafeUnwrap())
}
