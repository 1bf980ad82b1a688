// For sandboxes that no watcher looks after: what the gateway, and a request through each forward, show.
import { ifPresent, present } from '../../../reconcilers/model/observation.ts'
import type { ObservedState } from '../../../reconcilers/model/observed.ts'
import type { Problem } from '../../../reconcilers/model/problem.ts'
import { lastAppliedTarget } from '../../../reconcilers/planner/fallback.ts'
import { withForwards } from '../../engine/observe/forwards.ts'
import { createHostCache } from '../../engine/observe/host-cache.ts'
import { observeOutside } from '../../engine/observe/observe.ts'
import type { Seen } from '../../state/sightings.ts'
import { observationLimit } from '../../util/limiter.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Caller } from '../caller.ts'
import { openRegistry, refsOf } from '../registered.ts'
import { seenIn, unseen, withReady } from './seen.ts'

/** The conditions that need no look inside. */
const VISIBLE = [
  'SandboxReady',
  'DataComplete',
  'ForwardsReady',
  'MemorySufficient',
  'BackupsCurrent',
  'EngineAvailable',
  'Stalled',
  'Paused',
]

/** Runs nothing in a sandbox. Each is reported as soon as it is seen, so that one that hangs holds up no other. */
export function lookFromOutside(
  caller: Caller,
  names: string[],
  report: (name: string, seen: Seen) => void,
): AsyncResult<unknown> {
  const failed = ({ message }: Problem): void => names.forEach((name) => report(name, unseen(Date.now(), message)))
  return openRegistry(caller)
    .orTee(failed)
    .map(({ context, records }) => {
      const { deps } = context
      const [from, subject, looker] = [createHostCache(deps), refsOf(records), observationLimit()]
      const probed = async (view: ObservedState): Promise<ObservedState> => {
        const target = lastAppliedTarget(view)
        return target ? byForwards(await withForwards(deps, from, view, target.desired, async () => ({}))) : view
      }
      const look = (name: string): Promise<Seen> =>
        observeOutside(context, subject(name), ['phase'], from)
          .map(async (view) => seenIn(deps, name, await probed(view)))
          .match(
            (seen) => ({
              ...seen,
              conditions: withReady(seen.conditions.filter(({ type }) => VISIBLE.includes(type))),
            }),
            (why) => unseen(deps.clock.now(), why.message),
          )
      return Promise.all(names.map(async (name) => report(name, await looker(() => look(name)))))
    })
}

/** An adopted sandbox's ports count only while they answer, which its forwards show. */
function byForwards(view: ObservedState): ObservedState {
  if (!view.record.adopted) return view
  const answering = ifPresent(view.forwards)?.ours.flatMap(({ port, answers }) => (answers ? port : [])) ?? []
  return { ...view, supervised: { inside: present({ answering }), service: false, holders: {} } }
}
