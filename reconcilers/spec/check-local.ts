// The fields that the local runtime accepts and cannot honour.
import { isObject } from '../model/values.ts'
import type { HostSpec, SandboxSpec } from './schema.ts'
import type { Finding, ValidSpec } from './valid-spec.ts'

const NO_POLICY = 'the agent can reach whatever you can'
const NO_GATEWAY = 'there is no gateway'

const WITHOUT_EFFECT: Partial<Record<keyof SandboxSpec, string>> = {
  image: 'the agent is the program on PATH',
  packages: 'the agent uses what this machine has installed',
  mounts: 'the agent can read and write whatever you can, at its own path',
  resources: 'nothing limits the agent',
  network: NO_POLICY,
  policy: NO_POLICY,
  providers: NO_GATEWAY,
  openshell: NO_GATEWAY,
  readOnlyConfig: 'the agent runs as you',
}

const asksForAnything = (value: unknown): boolean =>
  isObject(value) || Array.isArray(value) ? Object.values(value).some(asksForAnything) : Boolean(value)

const ignored = (path: string[], why: string): Finding => ({
  path,
  onKey: true,
  severity: 'warning',
  code: 'local.ignored',
  message: `${path.join('.')} has no effect on the local runtime, where ${why}`,
  next: 'Remove the field, or use a Host with OpenShell.',
})

/** A warning for each field of a Sandbox, its Host's defaults included, that has no effect. */
export function* checkLocalSandbox({ spec, host }: Pick<ValidSpec, 'spec' | 'host'>): Generator<Finding> {
  if (host.runtime !== 'local') return
  for (const [field, why] of Object.entries(WITHOUT_EFFECT)) {
    if (asksForAnything(spec[field as keyof SandboxSpec])) yield ignored([field], why)
  }
  for (const [name, { placement }] of Object.entries(spec.credentials ?? {})) {
    if (placement) yield ignored(['credentials', name, 'placement'], 'the agent holds the secret itself')
  }
}

/** The same for a Host's own fields. */
export const checkLocalHost = ({ runtime, openshell }: HostSpec): Finding[] =>
  runtime === 'local' && asksForAnything(openshell) ? [ignored(['openshell'], NO_GATEWAY)] : []
