// Where the folders at the top of an archive lie in a sandbox. An agent's home may lie in the workspace, be it, or lie outside.
import { matcher } from '../shared/glob.ts'
import { WORKSPACE } from '../shared/layout.ts'
import type { EntryHeader, Parts, Scope } from '../shared/protocol.ts'
import { isWithin } from './names.ts'

export const snapshotParts = (home: string): Parts =>
  home === WORKSPACE ? { data: home } : { data: home, workspace: WORKSPACE }

export const carriedParts = (home: string): Parts =>
  isWithin(WORKSPACE, home) ? { data: WORKSPACE } : { data: WORKSPACE, home }

/** The folders that are read for an archive of either kind. */
export const foldersToRead = (home: string): string[] => Object.values(carriedParts(home))

export function archivePathOf(parts: Parts, guestPath: string): string | undefined {
  const [innermost] = Object.entries(parts)
    .filter(([, folder]) => isWithin(folder, guestPath))
    .sort(([, a], [, b]) => b.length - a.length)
  return innermost && innermost[0] + guestPath.slice(innermost[1].length)
}

/** Undefined for a part itself, and for what would take the place of another part's files or of a folder above them. */
export function guestPathOf(parts: Parts, { path, type }: Pick<EntryHeader, 'path' | 'type'>): string | undefined {
  const [top, folder] = Object.entries(parts).find(([name]) => path.startsWith(`${name}/`)) ?? []
  if (!top || !folder) return undefined
  const guestPath = folder + path.slice(top.length)
  const hidesPart = type !== 'directory' && Object.values(parts).some((each) => isWithin(guestPath, each))
  return !hidesPart && archivePathOf(parts, guestPath) === path ? guestPath : undefined
}

/** How notes and manifests name a file: relative to `data`, and otherwise in full. */
export const nameOf = ({ data }: Parts, guestPath: string): string =>
  guestPath.startsWith(`${data}/`) ? guestPath.slice(data.length + 1) : guestPath

export const pathOf = ({ data }: Parts, name: string): string => (name.startsWith('/') ? name : `${data}/${name}`)

export function inScope({ home, inHome, beside, anywhere = [] }: Scope): (guestPath: string) => boolean {
  const fromWorkspace = (patterns: string[]): ((path: string) => boolean) =>
    matcher(patterns.map((pattern) => `${WORKSPACE}/${pattern}`))
  const isInHome = matcher(inHome)
  const reachesIn = fromWorkspace(anywhere.filter((pattern) => !fromWorkspace([pattern])(home)))
  const isBeside = fromWorkspace([...beside, ...anywhere])
  return (path) => {
    if (isWithin(path, home)) return false
    return isWithin(home, path) ? isInHome(path.slice(home.length + 1)) || reachesIn(path) : isBeside(path)
  }
}
