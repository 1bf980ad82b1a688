import { ok, safeTry } from 'neverthrow'
import { resolvePolicy } from '../../../../reconcilers/compare/plaintext.ts'
import { withNetwork } from '../../../../reconcilers/compare/policy.ts'
import { ifPresent } from '../../../../reconcilers/model/observation.ts'
import type { KindsOf } from '../../../../reconcilers/model/step.ts'
import { ownId } from '../../../../reconcilers/model/observed.ts'
import type { AsyncResult } from '../../../util/result.ts'
import { type Effects, poll } from '../effect.ts'

const SERVICE_START_MS = 15_000

export const networkEffects: Effects<KindsOf<'policy' | 'forward'>> = {
  'policy.set': (_, { runtime, name, target, view }) =>
    runtime
      .policy(name)
      .andThen((live) => runtime.setPolicy(name, withNetwork(live, resolvePolicy(target.desired, view.capabilities)))),
  'forward.start': ({ port, bind }, { runtime, name, view, deps }) => {
    if (!view.record.adopted?.service) return runtime.startForward({ name, id: ownId(view) ?? '' }, { port, bind })
    const listens = (): AsyncResult<boolean> =>
      deps.host.listeners().map((all) => all.some((each) => each.port === port))
    return runtime
      .startServiceForward(name, { port, bind, endpoint: view.record.adopted.endpoint })
      .andThen(() => poll(deps.clock, SERVICE_START_MS, listens))
  },
  // The runtime ends only a tunnel that it has a record of, and a frozen one not at all.
  'forward.stop': ({ port }, { runtime, name, view, deps }) =>
    safeTry(async function* () {
      if (!view.record.adopted?.service) yield* runtime.stopForward(name, port)
      for (const { port: held, tunnel } of ifPresent(view.forwards)?.ours ?? []) {
        if (held === port && tunnel) yield* deps.host.end(tunnel)
      }
      return ok()
    }),
}
