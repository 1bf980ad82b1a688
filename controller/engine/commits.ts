// The git commit that each sandbox last matched. It is apart from the registry, since every commit changes all of it.
import { Type } from 'typebox'
import { ResultAsync } from 'neverthrow'
import type { ApplyResult } from './apply/reconcile.ts'
import type { ResolvedSpec } from '../../reconcilers/model/desired.ts'
import { isError } from '../../reconcilers/model/problem.ts'
import { declaredName } from '../../reconcilers/model/rename.ts'
import { getOwn } from '../../reconcilers/model/values.ts'
import type { AsyncResult } from '../util/result.ts'
import { type Disk, withLock } from '../state/disk.ts'
import { decode, encode } from '../util/format.ts'
import type { Store } from '../state/store.ts'

const FILE = 'commits.json'
const Stored = Type.Object({ commits: Type.Record(Type.String(), Type.String()) })

/** Commit ids by sandbox name. A missing or malformed file counts as empty. */
export function readCommits(disk: Disk): AsyncResult<Record<string, string>> {
  return disk
    .read(FILE)
    .map((text) => (text ? decode(Stored, text, FILE).unwrapOr(undefined)?.commits : undefined) ?? {})
}

/** Records the commit of each sandbox that now matches its spec. A failure to write is ignored. */
export async function noteCommits(
  { disk, registry }: Store,
  resolvedSpecs: ResolvedSpec[],
  outcomes: ApplyResult[],
): Promise<void> {
  const matching = new Set(
    outcomes.flatMap(({ name, view, isDeferred, problems }) =>
      view && !isDeferred && !problems.some((each) => isError(each) || each.code === 'sandbox.paused') ? name : [],
    ),
  )
  const news = resolvedSpecs.flatMap(({ desired, commit }) =>
    matching.has(declaredName(desired)) ? [[declaredName(desired), commit] as const] : [],
  )
  const known = await readCommits(disk).unwrapOr({})
  if (news.every(([name, commit]) => getOwn(known, name) === commit)) return
  await withLock(disk, 'registry', () =>
    ResultAsync.combine([readCommits(disk), registry.read()]).andThen(([stored, records]) => {
      const commits = [...Object.entries(stored), ...news].filter(([name]) => records.has(name))
      return disk.write(FILE, encode({ commits: Object.fromEntries(commits) }))
    }),
  )
}
