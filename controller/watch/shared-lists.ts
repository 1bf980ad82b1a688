// Lets the watcher's passes share the lists of gateways and engines, for as long as they find nothing to do.
import { isError } from '../../reconcilers/model/problem.ts'
import { type ApplyResult, type ReconcileRequest, untouched } from '../engine/apply/reconcile.ts'
import type { RunContext } from '../engine/context.ts'
import { createHostCache, createLists, type Lists } from '../engine/observe/host-cache.ts'
import { observe } from '../engine/observe/observe.ts'

/** So a change that shows only in a list is seen at most a quarter of a resync late. */
const READINGS_PER_RESYNC = 4

export class SharedLists {
  /** `spent` are the sandboxes whose last pass may have seen or caused something newer. */
  #reading?: { lists: Lists; at: number; spent: Set<string> }
  /** Their last pass left work or an error, so the next most likely has some too. */
  readonly #troubled = new Set<string>()

  /**
   * One pass. As in a one-shot run, the sandbox is first looked at without its lock. `inEarnest` takes over unless that
   * shows all to be well, so no step and no error ever rests on an old list. `expectsWork` saves the first look.
   */
  async pass(
    context: RunContext,
    request: ReconcileRequest,
    { resyncMs, expectsWork }: { resyncMs: number; expectsWork: boolean },
    inEarnest: () => Promise<ApplyResult>,
  ): Promise<ApplyResult> {
    const { name } = request.subject
    const isHopeful = !expectsWork && !request.urgent && !this.#troubled.has(name)
    const outcome = (isHopeful && (await this.#atRest(context, request, resyncMs))) || (await inEarnest())
    this.#reading?.spent.add(name)
    if (outcome.problems.some(isError) || outcome.plan?.steps.length || outcome.plan?.deferred) this.#troubled.add(name)
    else this.#troubled.delete(name)
    return outcome
  }

  async #atRest(context: RunContext, request: ReconcileRequest, resyncMs: number): Promise<ApplyResult | undefined> {
    const { deps } = context
    const { subject, mode } = request
    const { name } = subject
    const now = deps.clock.now()
    const last = this.#reading
    const isCurrent = last && !last.spent.has(name) && Math.abs(now - last.at) < resyncMs / READINGS_PER_RESYNC
    const reading = isCurrent ? last : { lists: createLists(deps), at: now, spent: new Set<string>() }
    this.#reading = reading

    const seen = await observe(context, subject, createHostCache(deps, name, reading.lists))
    if (seen.isErr()) return undefined
    const view = seen.value
    const lists = [view.sandbox, view.container, view.providers, view.forwards]
    if (lists.some(({ is }) => is === 'unknown') && this.#reading === reading) this.#reading = undefined
    if (view.journal || [...lists, view.inside].some(({ is }) => is === 'unknown')) return undefined
    const plan = (await request.plan(view, mode, [])).unwrapOr(undefined)
    const isWell = plan?.purpose === 'converge' && plan.steps.length === 0 && !plan.problems.some(isError)
    return isWell ? untouched(plan, view) : undefined
  }
}
