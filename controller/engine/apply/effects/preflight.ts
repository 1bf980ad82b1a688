import { err, ok, safeTry } from 'neverthrow'
import { describeMissingCommand } from '../../../../reconcilers/concerns/preflight.ts'
import type { AsyncResult } from '../../../util/result.ts'
import type { EffectContext, Effects } from '../effect.ts'
import { buildCreateRequest } from './sandbox.ts'

function checkCreate(context: EffectContext): AsyncResult<void> {
  const { runtime, view } = context
  return safeTry(async function* () {
    const request = yield* buildCreateRequest(context)
    const engine = view.capabilities.requiresImageCommand ? yield* runtime.engine() : undefined
    if (engine && !(yield* engine.hasCommand(request.image))) return err(describeMissingCommand(request.image))
    yield* runtime.checkCreate(request)
    return ok()
  })
}

export const preflightEffects: Effects<'mounts.check' | 'create.check'> = {
  'mounts.check': (_, context) => checkCreate(context),
  'create.check': (_, context) => checkCreate(context),
}
