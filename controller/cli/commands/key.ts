import { openSandbox } from '../../operations/registered.ts'
import { callerOf } from '../caller.ts'
import type { Handler } from '../verb.ts'

export const key: Handler = ([name = ''], options) =>
  openSandbox(callerOf(options), name)
    .andThen(({ context, target }) => context.deps.store.of(name).serverKey(target.desired))
    .map((value) => ({ json: { name, key: value }, text: value }))
