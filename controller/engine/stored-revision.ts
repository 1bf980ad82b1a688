// What a sandbox keeps of its stored revisions, so that a spec that means the same costs no restart and no new sandbox.
import { type Desired, revisionOf } from '../../reconcilers/model/desired.ts'
import { buildDesired, type SpecContext } from '../../reconcilers/spec/build-desired.ts'
import type { ValidSpec } from '../../reconcilers/spec/valid-spec.ts'
import { canonical, same, valueAt } from '../../reconcilers/model/values.ts'
import type { WrittenEntry } from '../config/edit.ts'
import type { LoadedSpec } from '../sources/specs/with-inputs.ts'

/** `stored` has the newest revision first. A spec that is unchanged keeps the defaults with which it was stored. */
export function keepingRevision(loaded: LoadedSpec, context: SpecContext, stored: (Desired | undefined)[]): Desired {
  const earlier = stored.filter((each) => each !== undefined)
  const isStored = (desired: Desired): boolean => earlier.some((each) => revisionOf(each) === revisionOf(desired))
  const build = (usesLegacyDefaults: boolean): Desired => {
    const desire = (declared: ValidSpec): Desired => buildDesired(declared, { ...context, usesLegacyDefaults })
    const desired = withEarlierImage(loaded, desire, earlier)
    return loaded.writtenConfig
      ? { ...desired, config: withSpellings(desired, loaded.writtenConfig, earlier) }
      : desired
  }
  const current = build(false)
  if (earlier.length === 0 || isStored(current)) return current
  const legacy = build(true)
  return isStored(legacy) ? legacy : current
}

/** An image that was named after its ignored files too keeps that name, until a file in its folder changes. */
function withEarlierImage(loaded: LoadedSpec, desire: (declared: ValidSpec) => Desired, earlier: Desired[]): Desired {
  const { buildContext } = loaded
  const isKnown = ({ image }: Desired): boolean => earlier.some((each) => each.image.tag === image.tag)
  const desired = desire(loaded)
  const digest = earlier.length > 0 && !isKnown(desired) ? buildContext?.wholeDigest?.() : undefined
  const former = buildContext && digest && desire({ ...loaded, buildContext: { ...buildContext, digest } })
  return former && isKnown(former) ? former : desired
}

/** A value is written as the spec spelt it when it got that value. Another spelling of it is no change. */
function withSpellings({ config }: Desired, writtenConfig: unknown, earlier: Desired[]): WrittenEntry[] {
  const keyOf = ({ path, value }: WrittenEntry): string => canonical([path, value])
  const known = new Map(earlier.toReversed().flatMap((each) => each.config.map((entry) => [keyOf(entry), entry])))
  return config.map((entry) => {
    const written = valueAt(writtenConfig, entry.path) ?? entry.value
    const kept = known.size > 0 ? known.get(keyOf(entry)) : undefined
    return kept ?? (same(written, entry.value) ? entry : { ...entry, written })
  })
}
