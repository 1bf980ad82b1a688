// Discovers running sandboxes from the gateways' own lists, joined with NemoClaw's registries and the host's forwards.
import { ok, safeTry } from 'neverthrow'
import pLimit from 'p-limit'
import { isNemoclawSandbox } from '../../../agents/shared/nemoclaw.ts'
import type { Problem } from '../../../reconcilers/model/problem.ts'
import { describeLocation, distinctLocations, type Location } from '../../../reconcilers/model/record.ts'
import { compare, unique } from '../../../reconcilers/model/values.ts'
import type { AsyncResult } from '../../util/result.ts'
import { createHostCache } from '../../engine/observe/host-cache.ts'
import { type Candidate, examine, type Search, type Discovered, skipped } from './examine.ts'

export function findCandidates(
  search: Search,
  locations: Location[],
): AsyncResult<{ candidates: Candidate[]; problems: Problem[] }> {
  const from = createHostCache(search.deps)
  return safeTry(async function* () {
    const entries = (yield* from.nemoclaw()).filter(({ row }) => isNemoclawSandbox(row))
    const theirs = entries.map(({ gateway }): Location => ({ runtime: 'openshell', gateway, workspace: 'default' }))
    const problems: Problem[] = []
    const sightings: Discovered[] = []
    for (const place of distinctLocations([...locations, ...theirs])) {
      const listed = await from.sandboxes(place)
      const rows = entries.filter(({ gateway }) => gateway === place.gateway && place.workspace === 'default')
      if (listed.isErr()) {
        const message = `could not list the sandboxes on ${describeLocation(place)}: ${listed.error.message}`
        problems.push({ ...listed.error, message, ...(rows.length > 0 && { severity: 'warning' }) })
      }
      const all = listed.unwrapOr(undefined)
      for (const name of unique([...(all?.keys() ?? []), ...rows.map((each) => each.name)])) {
        const sighting = { name, place, listed: all?.get(name), row: rows.find((each) => each.name === name)?.row }
        if (!search.isWanted(name, place, sighting.listed?.id)) continue
        if (sighting.listed || !all) sightings.push(sighting)
        else
          problems.push(skipped(name, `NemoClaw's registry names it, but ${describeLocation(place)} does not have it`))
      }
    }
    const listeners = yield* from.listeners()
    const examined = await pLimit(4).map(sightings, (each) => examine(search, from, listeners, each))
    const candidates = examined
      .flatMap((each) => (each.isOk() ? each.value : []))
      .sort((a, b) => compare(a.name, b.name))
    return ok({ candidates, problems: [...problems, ...examined.flatMap((each) => (each.isErr() ? each.error : []))] })
  })
}
