import type { Finding } from './valid-spec.ts'
import type { SandboxSpec } from './schema.ts'

/** The spec fields that apply to an adopted sandbox. */
const OF_ADOPTED = [
  'agent',
  'adopt',
  'host',
  'openshell',
  'ports',
  'serverKey',
  'heal',
  'snapshots',
  'running',
  'paused',
  'protect',
]

export const ignoredIfAdopted = (fields: string[]): Finding[] =>
  fields
    .filter((field) => !OF_ADOPTED.includes(field))
    .map((field) => ({
      path: [field],
      onKey: true,
      severity: 'warning',
      code: 'adopt.ignored',
      message: `${field} has no effect on an adopted sandbox`,
      next: 'Remove the field, and make the change with the tool that created the sandbox.',
    }))

/** The spec without the fields that have no effect. */
export const effective = (spec: SandboxSpec): SandboxSpec =>
  spec.adopt
    ? (Object.fromEntries(Object.entries(spec).filter(([field]) => OF_ADOPTED.includes(field))) as SandboxSpec)
    : spec
