import { okAsync } from 'neverthrow'
import type { Runtime, SandboxSummary } from '../../runtimes/runtime.ts'
import type { AsyncResult } from '../../util/result.ts'

/** Lists the sandboxes, or at least `only`. Fails unless both the gateway and its container engine answer. */
export const probeHost = (runtime: Runtime, only?: string): AsyncResult<SandboxSummary[]> =>
  runtime
    .list(only)
    .mapErr((why) => (why.code === 'program.timeout' ? { ...why, code: 'gateway.down' } : why))
    .andThrough(() => runtime.engine().andThen((engine) => engine?.containers() ?? okAsync()))
