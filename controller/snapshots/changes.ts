// What a restore does with each path. It deletes only what it has seen in a snapshot.
import { databaseOf, loginsAt } from '../../agents/archive/databases.ts'
import { among } from '../../agents/archive/names.ts'
import { guestPathOf, inScope, pathOf, snapshotParts } from '../../agents/archive/parts.ts'
import type { Scope, RestoreRequest } from '../../agents/shared/protocol.ts'
import type { Desired } from '../../reconcilers/model/desired.ts'
import { namesLeftOut } from './findings.ts'
import { caches, credentialFiles, databaseRules, neverSaved, notState, setAside } from './scopes.ts'
import type { Contents } from './tar.ts'

export interface Sides {
  /** The snapshot to restore. */
  saved: Contents
  /** The snapshot taken just before the restore, if the sandbox had a home. */
  before?: Contents
  /** The snapshot of an earlier, interrupted restore, whose files may be in the home. */
  halfway?: Contents
}

type Changes = Pick<RestoreRequest, 'skip' | 'keep' | 'unsaved' | 'remove'>

/** The guest paths that a restore skips, keeps live, sets aside if they are in its way, and removes. */
export function changesOf(desired: Desired, { saved, before, halfway }: Sides): Changes {
  const { home, state: { channelFiles = [], history } = {} } = desired.manifest
  const parts = snapshotParts(home)
  const inHome = (patterns: string[]): Scope => ({ home, inHome: patterns, beside: [] })
  const inFull = (names: string[]): string[] => names.map((name) => pathOf(parts, name))
  const entriesOf = (contents?: Contents): Changes['remove'] =>
    (contents?.entries ?? []).flatMap(({ path: inArchive, type }) => {
      const path = guestPathOf(parts, { path: inArchive, type })
      return path ? [{ path, type }] : []
    })
  const anyOf =
    (...tests: ((path: string) => boolean)[]) =>
    (path: string) =>
      tests.some((test) => test(path))

  const { whole } = saved.manifest
  const hasLogins = (path: string): boolean => loginsAt(databaseRules(desired), path) !== undefined
  const isSkipped = anyOf(
    whole ? () => false : inScope(credentialFiles(desired)),
    inScope(neverSaved(desired)),
    inScope(inHome(saved.manifest.sandbox === desired.name ? [] : channelFiles)),
    among(inFull(namesLeftOut(saved.manifest))),
  )
  // No snapshot holds the secrets in a file that was scrubbed, so the live file is their only copy. It stays, or
  // where a backup brings secrets of its own, it is set aside.
  const scrubbed = inFull(before?.manifest.scrubbed ?? [])
  const isKept = whole
    ? anyOf(inScope(caches(desired)), inScope(setAside(desired)))
    : anyOf(inScope(notState(desired)), among(scrubbed))
  const incoming = entriesOf(saved)
  const paths = incoming.map(({ path }) => path)
  // A backup also brings what the snapshot of the live home has excluded.
  const onlyLive = (): string[] => [
    ...scrubbed,
    ...entriesOf(before)
      .map(({ path }) => path)
      .filter(hasLogins),
    ...paths.filter(inScope(notState(desired))).filter((path) => !isKept(path)),
  ]
  const unsaved = before ? [...inFull(namesLeftOut(before.manifest)), ...(whole ? onlyLive() : [])] : []

  const stays = anyOf(
    isSkipped,
    isKept,
    among(unsaved),
    // The snapshot may have skipped these paths, so their absence from it proves nothing.
    inScope(inHome(history ? [history] : [])),
    inScope({ ...inHome([]), anywhere: saved.manifest.exclude }),
    inScope({ ...inHome([]), beside: saved.entries.some(({ path }) => path === 'workspace') ? [] : ['*'] }),
    hasLogins,
  )
  const isFolder = new Map(incoming.map(({ path, type }) => [path, type === 'directory']))
  return {
    skip: paths.filter(isSkipped),
    keep: paths.filter(isKept),
    unsaved,
    remove: [...entriesOf(before), ...entriesOf(halfway)]
      .filter(({ path, type }) => isFolder.get(path) !== (type === 'directory'))
      .filter(({ path }) => !stays(path) && !stays(databaseOf(path)))
      .sort((a, b) => a.path.length - b.path.length),
  }
}
