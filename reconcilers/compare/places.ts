import type { Location } from '../model/record.ts'
import type { Change } from '../model/step.ts'
import { diff } from './changes.ts'

const fieldsOf = ({ runtime, gateway, workspace }: Location): Record<string, string> =>
  runtime === 'local' ? { runtime } : { runtime, 'openshell.gateway': gateway, 'openshell.workspace': workspace }

/** What differs between two places, by the fields of a spec. */
export const placeChanges = (before: Location, after: Location): Change[] => diff(fieldsOf(before), fieldsOf(after))
