import { err, ok, safeTry } from 'neverthrow'
import type { GuestCall, Reply, Requests } from '../../../agents/shared/protocol.ts'
import type { PlanFlags } from '../../../reconcilers/concerns/reconciler.ts'
import type { Target } from '../../../reconcilers/model/desired.ts'
import { problem } from '../../../reconcilers/model/problem.ts'
import { ifPresent } from '../../../reconcilers/model/observation.ts'
import type { Step, StepKind } from '../../../reconcilers/model/step.ts'
import type { ObservedState } from '../../../reconcilers/model/observed.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Runtime } from '../../runtimes/runtime.ts'
import type { SecretValues, RunContext } from '../context.ts'
import type { SandboxFiles } from '../../state/sandbox-files.ts'
import type { Clock } from '../dependencies.ts'

/** What an effect may use. `view` is the observed state from just before the step. */
export interface EffectContext extends RunContext {
  name: string
  target: Target
  view: ObservedState
  mode: PlanFlags
  runtime: Runtime
  files: SandboxFiles
  secrets: SecretValues
  /** Adds a note to the output of a step that succeeded. */
  tell(...notes: string[]): void
}

export type Effects<K extends StepKind> = { [P in K]: (step: Step<P>, io: EffectContext) => AsyncResult<unknown> }

/** Runs a helper call as root, through the container engine. Fails without an engine or an observed container. */
export function asRoot<K extends GuestCall>(
  { runtime, view }: EffectContext,
  operation: K,
  request: Requests[K],
): AsyncResult<Reply<K>> {
  return safeTry(async function* () {
    const engine = yield* runtime.engine()
    const container = ifPresent(view.container)
    if (engine && container) return engine.asRoot(container.id, operation, request)
    return err(problem('engine.unavailable', 'root access to the container is unavailable'))
  })
}

/** Polls until the condition holds. Returns false on timeout. */
export function poll(clock: Clock, timeoutMs: number, ask: () => AsyncResult<boolean>): AsyncResult<boolean> {
  return safeTry(async function* () {
    for (let waited = 0, pause = 100; !(yield* ask()); waited += pause, pause = Math.min(pause * 2, 500)) {
      if (waited >= timeoutMs) return ok(false)
      await clock.sleep(pause)
    }
    return ok(true)
  })
}
