import { createHmac, randomBytes } from 'node:crypto'
import { join } from 'node:path'
import { Type } from 'typebox'
import { err, ok, okAsync, safeTry } from 'neverthrow'
import { problem } from '../../reconcilers/model/problem.ts'
import { type AsyncResult, memoize } from '../util/result.ts'
import { type Disk, withLock } from './disk.ts'
import { decode, encode } from '../util/format.ts'

const FILE = 'identity.json'
const hex = Type.String({ pattern: '^[0-9a-f]{16,}$' })
const Stored = Type.Object({ installation: hex, digestKey: hex })

/** What sets this state folder apart from any other. */
export interface Installation {
  /** Goes on our sandboxes as a label. */
  installation: string
  /** A keyed digest, which tells that a secret changed and nothing about its value. */
  digest(value: string): string
}

/** Without `persist`, a missing identity is made up for this run, and nothing is written. */
export function loadInstallation(disk: Disk, persist: boolean): AsyncResult<Installation> {
  const file = join(disk.root, FILE)
  const fresh = encode({ installation: randomBytes(8).toString('hex'), digestKey: randomBytes(32).toString('hex') })

  const create = (): AsyncResult<string> =>
    withLock(disk, 'registry', () =>
      disk
        .read(FILE)
        .andThen((text) => (text === undefined ? disk.write(FILE, fresh).map(() => fresh) : okAsync(text))),
    )

  return safeTry(async function* () {
    const inUse = (yield* disk.list('sandboxes')).length > 0
    const text = yield* disk.read(FILE)
    if (text === undefined && inUse) {
      return err(problem('state.damaged', `${file} is missing`, 'Restore the file from a backup of the state folder.'))
    }
    const { installation, digestKey } = yield* decode(Stored, text ?? (persist ? yield* create() : fresh), file)
    const digest = memoize(
      (value: string) => createHmac('sha256', digestKey).update(value).digest('hex').slice(0, 32),
      (value) => value,
    )
    return ok({ installation, digest })
  })
}

/** A long run must not take a state folder that was deleted or swapped meanwhile for an empty one. */
export function checkInstallation(disk: Disk, { installation }: Installation): AsyncResult<void> {
  const message = `the state folder ${disk.root} was deleted or replaced during this run, so nothing is changed`
  const next = 'Restore the folder from a backup, or run "sandkeeper import". Then start sandkeeper again.'
  return disk
    .read(FILE)
    .andThen((text) => (text?.includes(installation) ? ok() : err(problem('state.lost', message, next))))
}
