// A gateway's sandboxes: all of them by pages, or one by its name.
import { type Static, type TNull, type TOptional, type TSchema, type TUnion, Type } from 'typebox'
import { okAsync } from 'neverthrow'
import { unique } from '../../../reconcilers/model/values.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Runtime, SandboxSummary } from '../runtime.ts'
import type { Cli } from './cli.ts'
import { longList } from './long-list.ts'

const Text = Type.String()
const nullable = <T extends TSchema>(schema: T): TOptional<TUnion<[T, TNull]>> =>
  Type.Optional(Type.Union([schema, Type.Null()]))
const Condition = Type.Partial(Type.Object({ type: Text, status: Text, reason: Text, message: Text }))
const Listed = Type.Object({
  name: Text,
  id: Type.String({ minLength: 1 }),
  phase: Type.String({ minLength: 1 }),
  labels: Type.Record(Text, Text),
  conditions: Type.Optional(Type.Array(Condition)),
  provisioning: nullable(Type.Object({ deadline: nullable(Text), driver_operation_id: nullable(Text) })),
  parent: nullable(Type.Object({ id: Text })),
})
type Listed = Static<typeof Listed>

export function listing(cli: Cli): Runtime['list'] {
  const all = longList(() => cli.all('sandboxes', Listed, ['sandbox', 'list']))
  // `get` also reads the sandbox's policy, and so can fail for one that the list would show.
  const named = (name: string): AsyncResult<Listed[]> =>
    cli
      .json('sandbox', Listed, ['sandbox', 'get', name])
      .map((found) => [found])
      .orElse(({ message }) => (message.endsWith(': sandbox not found') ? okAsync([]) : all.read()))
  return (only) => (only !== undefined && all.isLong() ? named(only) : all.read()).map((found) => found.map(toSummary))
}

function toSummary({ name, id, phase, labels, conditions, provisioning, parent }: Listed): SandboxSummary {
  const ready = conditions?.find(({ type }) => type === 'Ready')
  return {
    ...{ name, id, phase, labels },
    cause: causeIn(conditions),
    reason: ready?.status === 'True' ? undefined : ready?.reason,
    operationId: provisioning?.driver_operation_id || undefined,
    provisioningDeadline: Date.parse(provisioning?.deadline ?? '') || undefined,
    parentId: parent?.id,
  }
}

function causeIn(conditions: Listed['conditions'] = []): string | undefined {
  const failing = conditions.filter(({ status, reason }) => status === 'False' && reason)
  const causes = unique(failing.map(({ reason, message }) => (message ? `${reason}: ${message}` : reason)))
  return causes.join('; ').replace(/\s+/g, ' ').slice(0, 400) || undefined
}
