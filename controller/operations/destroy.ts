import { join } from 'node:path'
import { err, ok, safeTry } from 'neverthrow'
import pLimit from 'p-limit'
import { problem, type Problem, warning } from '../../reconcilers/model/problem.ts'
import type { Source } from '../../reconcilers/model/record.ts'
import { valueAt } from '../../reconcilers/model/values.ts'
import { reconcileSandbox } from '../engine/apply/reconcile.ts'
import { destroyRequest } from '../engine/destroy.ts'
import { forgetFailures } from '../engine/sync.ts'
import { parseFile } from '../sources/specs/parse.ts'
import { evacuate } from './evacuate.ts'
import { openRegistry, refsOf } from './registered.ts'
import { selectRegistered } from './selection.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Caller, FullReport } from './caller.ts'
import { applyReport } from './documents/applied.ts'
import { shortPath } from './documents/problems.ts'
import type { PlanDocument } from './documents/steps.ts'

/** Either `name` or `all`. */
export interface DestroyRequest {
  name?: string[]
  all?: boolean
  /** Set it to false to skip the final snapshot. */
  snapshot?: boolean
  /** Keeps the workspace, the ports and the key in the state folder. The next reconcile creates the sandbox from them. */
  keepWorkspace?: boolean
}

export interface DestroyReport extends FullReport<PlanDocument> {
  /** Says which sandboxes are gone. */
  summary: string
}

/** Deletes sandboxes once the caller confirms. An adopted sandbox is only removed from the registry. */
export const destroy = (
  caller: Caller,
  { name: names = [], all, snapshot = true, keepWorkspace }: DestroyRequest,
): AsyncResult<DestroyReport> =>
  safeTry<DestroyReport, Problem>(async function* () {
    if (names.length > 0 === Boolean(all)) return err(problem('usage', 'name the sandboxes to destroy, or give --all'))
    if (keepWorkspace && !snapshot) return err(problem('usage', 'give either --keep-workspace or --no-snapshot'))
    const { context, records } = yield* openRegistry(caller)
    const chosen = yield* selectRegistered(records, { name: names })
    if (chosen.length === 0) return ok({ json: { steps: [] }, summary: 'There are no sandboxes.', problems: [] })
    if (keepWorkspace) return evacuate(caller, context, records, chosen)
    const fate = snapshot
      ? "A final snapshot keeps the agent's home, and the rest is lost"
      : 'All of its files are lost'
    const isAdopted = (name: string): boolean => records.get(name)?.adopted !== undefined
    const words = (names: string[], ours: (list: string) => string, adopted: (list: string) => string): string => {
      const [made, theirs] = [names.filter((name) => !isAdopted(name)), names.filter(isAdopted)]
      return [made.length > 0 && ours(made.join(', ')), theirs.length > 0 && adopted(theirs.join(', '))]
        .filter(Boolean)
        .join(' ')
    }
    yield* caller.confirm(
      words(
        chosen,
        (list) => `Delete ${list}? ${fate}.`,
        (list) => `Let go of the adopted ${list}?`,
      ),
    )

    const subject = refsOf(records)
    const outcomes = await pLimit(4).map(chosen, (name) =>
      reconcileSandbox(context, destroyRequest(subject(name), { reason: 'you asked for it', snapshot })),
    )
    const report = applyReport(outcomes)
    const gone = outcomes.filter(({ ran }) => ran.some(({ step, failed }) => step.kind === 'record.remove' && !failed))
    await forgetFailures(
      context.deps,
      gone.map(({ name }) => name),
    )
    const returning = gone.flatMap(({ name }) => stillDeclared(name, records.get(name)?.source))
    const summary = words(
      gone.map(({ name }) => name),
      (list) => `Destroyed ${list}.`,
      (list) => `Let go of the adopted ${list}, and deleted nothing of it.`,
    )
    return ok({ json: { steps: report.json.steps }, summary, problems: [...report.problems, ...returning] })
  })

function stillDeclared(sandbox: string, source: Source | undefined): Problem[] {
  const file = source && join(source.root, source.file)
  const declares = (data: unknown): boolean =>
    valueAt(data, ['kind']) === 'Sandbox' && valueAt(data, ['metadata', 'name']) === sandbox
  if (!file || !parseFile(file).documents.some(({ data }) => declares(data))) return []
  const message = `${shortPath(file)} still declares it, so the next reconcile brings it back`
  return [{ ...warning('destroy.returns', message, 'Remove its spec to keep it gone.'), sandbox }]
}
