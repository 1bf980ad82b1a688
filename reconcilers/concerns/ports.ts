import { diff } from '../compare/changes.ts'
import { mapValues } from '../model/values.ts'
import { propose, type Context, type ReconcilerResult } from './reconciler.ts'

/** Records what `allocatePorts` decided for the whole host, before anything uses it. */
export function ports({ target, view: { record } }: Context): ReconcilerResult {
  const changes = diff(mapValues(record.ports, String), mapValues(target.ports, String))
  if (changes.length === 0) return propose()
  const collided = changes.some(({ what, before, after }) => before && after && !target.desired.ports[what]?.pinned)
  const reason = target.desired.adopt
    ? 'the adopted sandbox uses these ports'
    : target.fallback
      ? 'these are the ports that last worked'
      : collided
        ? 'another process took a reserved port before its first use'
        : 'the spec asks for these ports'
  return propose({ kind: 'ports.reserve', ports: target.ports, reason, changes })
}
