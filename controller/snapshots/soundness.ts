// How the databases of a new snapshot compare with those of the earlier ones.
import { among } from '../../agents/archive/names.ts'
import { unique } from '../../reconcilers/model/values.ts'
import { namesLeftOut } from './findings.ts'
import type { ArchiveManifest } from './tar.ts'

/** The databases that a snapshot holds sound. The first release noted none, and saved no others. */
export interface Holding {
  sound?: string[]
}

export interface Soundness {
  sound: string[]
  /** The databases that a snapshot holds unchecked or damaged, or left out. */
  unsound: string[]
  /** The home's databases that are damaged or left out, and that an earlier snapshot holds sound. */
  worse: string[]
  /** The home's databases that the previous snapshot held, and that are now gone. */
  gone: string[]
}

const isInHome = (name: string): boolean => !name.startsWith('/')

/** `earlier` are the lineage's good snapshots, oldest first. */
export function judge(
  manifest: Pick<ArchiveManifest, 'databases' | 'leftOut' | 'files'>,
  earlier: Holding[],
): Soundness {
  const outcomes = new Map(Object.entries(manifest.databases ?? {}))
  const isLeftOut = among(namesLeftOut(manifest))
  // A file whose header is destroyed, or that cannot be read, is known for a database only from before.
  for (const name of unique(earlier.flatMap(({ sound = [] }) => sound))) {
    if (!outcomes.has(name) && (Object.hasOwn(manifest.files, name) || isLeftOut(name))) outcomes.set(name, 'damaged')
  }
  const names = [...outcomes.keys()]
  const unsound = names.filter((name) => outcomes.get(name) !== 'sound')
  const wasSound = (name: string): boolean => earlier.some(({ sound }) => sound?.includes(name) ?? true)
  return {
    sound: names.filter((name) => outcomes.get(name) === 'sound'),
    unsound,
    worse: unsound.filter((name) => outcomes.get(name) !== 'unchecked' && isInHome(name) && wasSound(name)),
    gone: (earlier.at(-1)?.sound ?? []).filter((name) => isInHome(name) && !outcomes.has(name)),
  }
}

/** What retention spares: the last sound copy of each database that is unsound now, and the last snapshot before a loss. */
export function lastSoundCopies<T extends Holding>({ sound, unsound }: Soundness, earlier: T[]): T[] {
  const isLost = (name: string): boolean => isInHome(name) && !sound.includes(name) && !unsound.includes(name)
  return [
    ...unsound.map((name) => earlier.findLast((each) => each.sound?.includes(name))),
    earlier.findLast((each) => each.sound?.some(isLost)),
  ].flatMap((each) => each ?? [])
}
