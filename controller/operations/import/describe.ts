// The spec that describes a sandbox as it is.
import { join } from 'node:path'
import { rangeOf } from '../../../reconcilers/spec/valid-spec.ts'
import type { SandboxSpec } from '../../../reconcilers/spec/schema.ts'
import { mapValues } from '../../../reconcilers/model/values.ts'
import type { Specs } from '../../sources/specs/load.ts'
import type { Dependencies } from '../../engine/dependencies.ts'
import { environmentIn, fromSpec } from './environment.ts'
import type { Candidate } from './examine.ts'

export interface Description {
  spec: SandboxSpec
  comment: string
  /** Values that the spec refers to, by the path of their file. */
  files: Record<string, string>
}

export async function describeSandbox(
  deps: Dependencies,
  candidate: Candidate,
  specs: Specs,
  several: boolean,
): Promise<Description> {
  const { name, agent, place, ours, running, container } = candidate
  const runtime = deps.runtime(place)
  const ports = mapValues(candidate.ports, ({ port, bind }) => (bind === '127.0.0.1' ? port : { port, bind }))
  const spec: SandboxSpec = {
    agent,
    ...(!ours && { adopt: true }),
    ...(several && { host: specs.hostName }),
    openshell: {
      gateway: place.gateway,
      ...(place.workspace !== (specs.host.openshell?.workspace ?? 'default') && { workspace: place.workspace }),
    },
    ports: { api: 'auto', ...ports },
    ...(!running && { running }),
  }
  const providers = candidate.id ? await runtime.attached(name).unwrapOr([]) : []
  const definition = specs.agents.get(agent)
  if (!ours || !definition) {
    const keys = providers.length > 0 ? ` Its keys stay in the providers ${providers.join(', ')}.` : ''
    return { spec, comment: `Its agent stays with its own supervisor.${keys}`, files: {} }
  }

  // Nothing tells which of its variables are secret, so all of them become references.
  const variables = Object.entries(
    fromSpec((await environmentIn(runtime, candidate)) ?? {}, candidate, definition.manifest),
  ).filter(([, value]) => value)
  const fileOf = (variable: string): string => join(deps.store.disk.root, 'sandboxes', name, 'imported', variable)
  const engine = await runtime.engine().unwrapOr(undefined)
  const image = container && (await engine?.imageOf(container).unwrapOr(undefined))
  const rules = Object.entries((await runtime.policy(name).unwrapOr(undefined))?.network_policies ?? {})
  const renamed = rules.map(([key, { name, ...rule }]) => [key.replace(/^sandkeeper_/, 'imported_'), rule] as const)
  for (const [process, { port, bind }] of Object.entries(candidate.ports)) {
    // The registry keeps a port that no range of these specs would let it pin.
    const [first, last] = rangeOf(agent, definition, specs.host, process)
    if (spec.ports && (port < first || port > last)) spec.ports[process] = { port: 'auto', bind }
  }
  return {
    spec: {
      ...spec,
      ...(image && { image }),
      ...(providers.length > 0 && { providers }),
      ...(variables.length > 0 && {
        env: Object.fromEntries(variables.map(([variable]) => [variable, { fromFile: fileOf(variable) }])),
      }),
      ...(renamed.length > 0 && { policy: { network_policies: Object.fromEntries(renamed) } }),
    },
    comment: 'Written from the running sandbox. If you still have its first spec, put that in place of this.',
    files: Object.fromEntries(variables.map(([variable, value]) => [fileOf(variable), value])),
  }
}
