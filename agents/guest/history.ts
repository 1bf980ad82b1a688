import * as fs from 'node:fs'
import { basename, dirname } from 'node:path'
import { enter, sameFile, withFile } from './no-follow.ts'
import type { Layout } from '../shared/protocol.ts'
import { errorCode, errorMessage, GuestError } from '../shared/errors.ts'

const HISTORY_MODE = 0o660

function mustBeAlone(path: string, stats: fs.Stats): void {
  if (stats.nlink !== 1) throw new GuestError('guest.unsafe-path', `${path} has another hard link`)
}

export function historyRefusal({ home, history }: Layout): string | undefined {
  const path = `${home}/${history}`
  try {
    if (history) withFile(path, (_, stats) => mustBeAlone(path, stats))
    return undefined
  } catch (error) {
    // A file that is only inaccessible gets its owner and mode repaired.
    return errorCode(error) === 'EACCES' ? undefined : errorMessage(error)
  }
}

/**
 * Makes the history a plain file that the agent can write, and keeps its content. Owner and mode are set on the
 * descriptor, so a link that is swapped in meanwhile can pass them on to no other file.
 */
export function prepareHistory(path: string, owner?: { uid: number; gid: number }, opened = (): void => {}): void {
  enter(dirname(path))
  if (!fs.lstatSync(basename(path), { throwIfNoEntry: false })) fs.writeFileSync(basename(path), '', { flag: 'wx' })
  withFile(path, (fd, stats) => {
    const mustStillBeThere = (): void => {
      mustBeAlone(path, fs.fstatSync(fd))
      if (!sameFile(stats, fs.lstatSync(basename(path))))
        throw new GuestError('guest.unsafe-path', `${path} changed while sandkeeper was opening it`)
    }
    mustStillBeThere()
    opened()
    if (owner) fs.fchownSync(fd, owner.uid, owner.gid)
    fs.fchmodSync(fd, HISTORY_MODE)
    mustStillBeThere()
  })
}
