import type { Requests } from '../../../agents/shared/protocol.ts'
import { getVariantOf } from '../../../reconcilers/model/definition.ts'
import type { Desired } from '../../../reconcilers/model/desired.ts'
import { guardedVariables } from '../../../reconcilers/compare/drift.ts'
import type { SandboxRecord } from '../../../reconcilers/model/record.ts'
import { mapValues, getOwn, unique } from '../../../reconcilers/model/values.ts'
import type { GuestState } from '../../../reconcilers/model/observed.ts'
import { parseConfiguration } from '../../config/edit.ts'
import type { AsyncResult } from '../../util/result.ts'
import { credentialQuery, inspectionMs, layoutOf, markerOf, pidFileOf, probesOf } from '../guest-requests.ts'
import type { Runtime } from '../../runtimes/runtime.ts'
import type { Installation } from '../../state/identity.ts'

/** One observation serves a plan towards any of `revisions`: the spec, and the revisions that it may fall back to. */
export function observeGuest(
  runtime: Runtime,
  identity: Installation,
  record: SandboxRecord,
  revisions: [Desired, ...Desired[]],
): AsyncResult<GuestState> {
  const [first] = revisions
  const { home, config, envFile, processes } = first.manifest
  const removedFeatures = revisions.flatMap((desired) => getVariantOf(desired)?.removedFeatures ?? [])
  const variables = [...revisions.flatMap(guardedVariables), ...removedFeatures.flatMap((each) => each.variables)]
  const request: Requests['inspect'] = {
    home,
    marker: markerOf(first, record.ports.api),
    processes: Object.entries(processes)
      .filter(([name]) => revisions.some(({ ports }) => name in ports))
      .map(([name, { command }]) => ({ ...probesOf(first, name), program: command[0] ?? '' })),
    heal: first.heal,
    configFile: config?.file,
    files: unique(revisions.flatMap(({ files }) => Object.keys(files))),
    envFile: envFile ? { file: envFile, variables: unique(variables) } : undefined,
    pidFile: pidFileOf(first),
    layout: layoutOf(first),
    credentials: credentialQuery(identity, revisions),
  }
  return runtime.guest(first.name, 'inspect', request, inspectionMs(first)).map((inside) => ({
    ...inside,
    config: parseConfiguration(config, inside.config),
    processes: mapValues(inside.processes, (each) => ({
      ...each,
      digest: getOwn(record.inherited, each.digest) ?? each.digest,
    })),
  }))
}
