// Where a sandbox may go: another gateway or workspace, or another name.
import { ok, safeTry } from 'neverthrow'
import { absent, type Observation, observationOf } from '../../../reconcilers/model/observation.ts'
import type { ObservedState, Place } from '../../../reconcilers/model/observed.ts'
import { describeLocation, distinctLocations, type Location } from '../../../reconcilers/model/record.ts'
import { same } from '../../../reconcilers/model/values.ts'
import type { SandboxRef } from '../context.ts'
import type { Dependencies } from '../dependencies.ts'
import { observeImages } from './artifacts.ts'
import { createHostCache, type HostCache } from './host-cache.ts'

/** Asks nothing for a sandbox that stays where it is, under its name. */
export async function observePlaces(
  deps: Dependencies,
  subject: SandboxRef,
  from: HostCache,
  view: ObservedState,
): Promise<Pick<ObservedState, 'places' | 'newNameHolder' | 'originalRuns'>> {
  const { name, desired, lifecycle } = subject
  const { record, revisions } = view
  const candidates = [desired, revisions.applied ?? revisions.target].filter((each) => each !== undefined)
  // Providers and images are not observed for an adopted sandbox, so its own place counts as another.
  const isTakenOver = record.adopted && (desired?.renameTo !== undefined || Object.keys(record.credentials).length > 0)
  const others = [record, ...candidates, ...(record.elsewhere ?? [])]
    .map(({ place }) => place)
    .filter((place) => isTakenOver || !same(place, record.place))
  if (others.length === 0 && !desired?.renameTo && !record.original)
    return { places: [], newNameHolder: undefined, originalRuns: false }

  const observePlace = async (place: Location): Promise<Place> => {
    const runtime = deps.runtime(place)
    const [wanted, ...rest] = candidates.filter((each) => same(each.place, place))
    const [capabilities, listed, providers, images] = await Promise.all([
      runtime.capabilities(),
      from.sandboxes(place),
      from.providers(place),
      wanted
        ? observeImages(runtime, { ...view, sandbox: absent }, wanted, [wanted, ...rest], lifecycle?.imageRegistry)
        : absent,
    ])
    return {
      place,
      capabilities: capabilities.unwrapOr(view.capabilities),
      sandbox: observationOf(listed.map((all) => all.get(name)?.id)),
      providers: observationOf(capabilities.andThen(() => providers)),
      images,
    }
  }
  const [places, newNameHolder, originalRuns] = await Promise.all([
    Promise.all(distinctLocations(others).map(observePlace)),
    desired?.renameTo ? holderOf(deps, desired.renameTo, [record.place, desired.place], subject, view) : undefined,
    runsAgain(subject, from, view),
  ])
  return { places, newNameHolder, originalRuns }
}

/** Goes by the lists that a pass reads anyway, so a gateway that has been given up is asked no more. */
async function runsAgain({ locations }: SandboxRef, from: HostCache, { record }: ObservedState): Promise<boolean> {
  const { original } = record
  if (!original || ![record.place, ...locations].some((place) => same(place, original.place))) return false
  const found = (await from.sandboxes(original.place).unwrapOr(undefined))?.get(original.name)
  return found?.id === original.id && found.phase === 'Ready'
}

/** The `needed` places must answer. Any other gateway that is down holds up only its own sandboxes. */
async function holderOf(
  deps: Dependencies,
  name: string,
  needed: Location[],
  { locations }: SandboxRef,
  { record }: ObservedState,
): Promise<Observation<string>> {
  const from = createHostCache(deps, name)
  const holder = safeTry(async function* () {
    if ((yield* from.records()).has(name)) return ok('a sandbox of this state folder')
    const isOurs = name === record.nextName || name === record.lastName
    if (!isOurs && (yield* deps.archives.hasCarried(name)))
      return ok(`a copy of a workspace in the state folder, sandboxes/${name}/carry.tar.gz`)
    for (const place of distinctLocations([...needed, ...locations])) {
      const listed = from.sandboxes(place).map((all) => all.has(name))
      const has = needed.some((each) => same(each, place)) ? yield* listed : await listed.unwrapOr(false)
      if (has) return ok(`a sandbox on ${describeLocation(place)}`)
    }
    return ok(undefined)
  })
  return observationOf(await holder)
}
