// `destroy --keep-workspace`: empties a gateway, and loses nothing.
import { okAsync } from 'neverthrow'
import pLimit from 'p-limit'
import type { Records } from '../../reconcilers/model/record.ts'
import { planEvacuation } from '../../reconcilers/planner/evacuate.ts'
import { reconcileSandbox } from '../engine/apply/reconcile.ts'
import type { RunContext } from '../engine/context.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Caller, FullReport } from './caller.ts'
import { applyReport } from './documents/applied.ts'
import type { PlanDocument } from './documents/steps.ts'
import { refsOf } from './registered.ts'

/** Once the caller confirms, carries each sandbox's workspace into the state folder, and deletes the sandbox. */
export function evacuate(
  caller: Caller,
  context: RunContext,
  records: Records,
  names: string[],
): AsyncResult<FullReport<PlanDocument> & { summary: string }> {
  const subject = refsOf(records)
  return caller
    .confirm(`Delete ${names.join(', ')}? The state folder keeps all files, the ports and the key.`)
    .map(async () => {
      const outcomes = await pLimit(4).map(names, (name) =>
        reconcileSandbox(context, {
          subject: subject(name),
          mode: {},
          plan: (view) => okAsync(planEvacuation(name, view)),
        }),
      )
      const { json, problems } = applyReport(outcomes)
      const kept = outcomes
        .filter(({ view }) => view?.sandbox.is === 'absent' && view.record.carry)
        .map(({ name }) => name)
      const summary = kept.length > 0 ? `Deleted ${kept.join(', ')}. The next reconcile brings back the data.` : ''
      return { json: { steps: json.steps }, summary, problems }
    })
}
