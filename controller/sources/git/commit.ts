import type { Source } from '../../../reconcilers/model/record.ts'
import type { Specs } from '../specs/load.ts'
import { repositoryOf } from '../specs/source.ts'
import { git } from './git.ts'

/** The commit that a folder is checked out at. It ends in `-dirty` where the folder differs from it. */
export async function commitOf(folder: string): Promise<string | undefined> {
  if (!repositoryOf(folder)) return undefined
  const args = [
    '--no-optional-locks',
    '-C',
    folder,
    'status',
    '--porcelain=v2',
    '--branch',
    '--no-ahead-behind',
    '--',
    '.',
  ]
  const status = await git(args).unwrapOr('')
  const commit = /^# branch\.oid ([0-9a-f]+)$/m.exec(status)?.[1]
  return commit && (/^[^#\n]/m.test(status) ? `${commit}-dirty` : commit)
}

export const shortCommit = (commit = '-'): string => commit.replace(/^([0-9a-f]{8})[0-9a-f]*/, '$1')

export function atCommits(specs: Specs, commitAt: (root: string) => string | undefined): Specs {
  const mark = <T extends { source: Source }>(each: T): T => ({ ...each, commit: commitAt(each.source.root) })
  return { ...specs, sandboxes: specs.sandboxes.map(mark), elsewhere: specs.elsewhere.map(mark) }
}
