import { okAsync } from 'neverthrow'
import type { ResolvedSpec } from '../../reconcilers/model/desired.ts'
import { distinctLocations, type Location, type Records } from '../../reconcilers/model/record.ts'
import type { HostSpec } from '../../reconcilers/spec/schema.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Dependencies } from './dependencies.ts'

/** Without a gateway, the one that the user has selected. */
export function locationAt(
  deps: Dependencies,
  { gateway, workspace = 'default' }: HostSpec['openshell'] = {},
): AsyncResult<Location> {
  return (gateway ? okAsync(gateway) : deps.selectedGateway()).map((chosen) => ({
    runtime: 'openshell',
    gateway: chosen,
    workspace,
  }))
}

/** The distinct locations of these specs and of every registered sandbox. */
export function locationsInUse(records: Records, resolvedSpecs: ResolvedSpec[] = []): Location[] {
  return distinctLocations([
    ...resolvedSpecs.map(({ desired }) => desired.place),
    ...[...records.values()].map(({ place }) => place),
  ])
}
