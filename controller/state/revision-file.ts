// The format of sandboxes/NAME/revisions/REVISION.json, and the check of its integrity.
import { hash } from 'node:crypto'
import { Type } from 'typebox'
import { err, ok, type Result } from 'neverthrow'
import { type Desired, revisionOf } from '../../reconcilers/model/desired.ts'
import type { Problem } from '../../reconcilers/model/problem.ts'
import { digestOf, mapValues } from '../../reconcilers/model/values.ts'
import { damaged, decode, encode } from '../util/format.ts'

const AnyObject = Type.Object({})
const RevisionFile = Type.Object({
  checksum: Type.Optional(Type.String()),
  desired: Type.Unsafe<Desired>(
    Type.Object({
      manifest: AnyObject,
      files: AnyObject,
      image: AnyObject,
      shape: AnyObject,
      credentials: Type.Array(AnyObject),
    }),
  ),
})

/** Depends only on the file's name and content, so every later build computes the same value. */
const computeChecksum = (revision: string, desired: Desired): string =>
  hash('sha256', JSON.stringify([revision, desired]))

export const encodeRevision = (revision: string, desired: Desired): string =>
  encode({ checksum: computeChecksum(revision, desired), desired }, 0)

export function decodeRevision(revision: string, text: string, path: string): Result<Desired, Problem> {
  return decode(RevisionFile, text, path).andThen(({ checksum, desired }) => {
    if (checksum === undefined)
      return isNamedByDigest(revision, desired) ? ok(desired) : err(damaged(path, 'it does not match its name'))
    return checksum === computeChecksum(revision, desired)
      ? ok(desired)
      : err(damaged(path, 'its name and content do not match its checksum'))
  })
}

/**
 * Checks a file that has no checksum. The first release named it by a digest of the stored manifest and image tag, and
 * that tag differs between builds. The second release named it by `revisionOf`.
 */
function isNamedByDigest(revision: string, desired: Desired): boolean {
  if (revisionOf(desired) === revision) return true
  const files = mapValues(desired.files, ({ sha256, executable }) => [sha256, executable])
  return digestOf({ ...desired, manifest: digestOf(desired.manifest), image: desired.image.tag, files }) === revision
}
