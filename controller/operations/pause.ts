import { warning } from '../../reconcilers/model/problem.ts'
import { withFreshBudget, type SandboxRecord } from '../../reconcilers/model/record.ts'
import type { AsyncResult } from '../util/result.ts'
import { openSandbox } from './registered.ts'
import { ResultAsync } from 'neverthrow'
import { resumeRollout } from '../engine/rollout.ts'
import { recordEvent } from '../state/events.ts'
import type { Caller, FullReport } from './caller.ts'

export interface PauseDocument {
  name: string
  paused?: boolean
}

/** Stops all changes to a sandbox. It waits for the sandbox's lock, so no step is under way once it returns. */
export const pause = (caller: Caller, name: string): AsyncResult<FullReport<PauseDocument>> =>
  change('pause', name, caller, (record) => ({ ...record, paused: { ...record.paused, operator: true } })).map(() => ({
    json: { name, paused: true },
    problems: [],
  }))

/** Ends an operator's pause and resets the restart budget. A pause in the spec stays, with a warning. */
export const resume = (caller: Caller, name: string): AsyncResult<FullReport<PauseDocument>> =>
  change('resume', name, caller, (record) => ({
    ...withFreshBudget(record),
    paused: { ...record.paused, operator: false },
  }))
    .andThrough(() => resumeRollout(caller.newDeps(), name))
    .map((record) => ({
      json: { name, paused: record?.paused.spec },
      problems: record?.paused.spec
        ? [{ ...warning('sandbox.paused', 'its spec still says paused: true'), sandbox: name }]
        : [],
    }))

function change(
  kind: string,
  name: string,
  caller: Caller,
  edit: (record: SandboxRecord) => SandboxRecord,
): AsyncResult<SandboxRecord | undefined> {
  return openSandbox(caller, name).andThen(({ context: { deps } }) =>
    deps.store
      .withSandbox(name, () => deps.store.registry.update(name, (record) => record && edit(record)))
      .andThrough(() =>
        ResultAsync.fromSafePromise(
          recordEvent(deps.store.disk, deps.clock.now(), { sandbox: name, kind, message: `${kind}d by an operator` }),
        ),
      ),
  )
}
