// Read-only configuration. Root owns the files, and the folders above them are root's and sticky, so that the agent
// can still create its own files there but cannot rename root's away.
import * as fs from 'node:fs'
import { basename, dirname } from 'node:path'
import { WORKSPACE } from '../shared/layout.ts'
import { enter, modeOf, statsOf, withFile } from './no-follow.ts'
import type { InspectReply, Layout, Requests } from '../shared/protocol.ts'
import { GuestError } from '../shared/errors.ts'

const STICKY = 0o1000

export const OTHERS_WRITE = 0o002

/** Mode 1777 comes from an image that supports any uid, not from this lock. */
export const isShieldedFolder = (stats: fs.Stats | undefined): boolean =>
  stats?.uid === 0 && (stats.mode & (STICKY | OTHERS_WRITE)) === STICKY

/** From the workspace down to each file's own folder. */
export function foldersOf({ home, configuration }: Layout): string[] {
  const above = (path: string): string[] =>
    path === WORKSPACE || path === '/' ? [WORKSPACE] : [...above(dirname(path)), path]
  return [...new Set(configuration.flatMap((file) => above(dirname(`${home}/${file}`))))]
}

export function readShield(layout: Layout): InspectReply['shield'] {
  const folders = foldersOf(layout).map(statsOf).map(isShieldedFolder)
  const files = layout.configuration
    .map((file) => statsOf(`${layout.home}/${file}`))
    .map((stats) => stats?.isFile() === true && stats.uid === 0 && modeOf(stats) === 0o444)
  // A file given to root by hand, in folders that are not locked, does not count as locked.
  if (!folders.includes(true)) return undefined
  return [...folders, ...files].every(Boolean) ? 'on' : 'partial'
}

/** Runs as root. Folders close first and open last, so that no name in them can be swapped for one of root's. */
export function setShield({ on, owner: { uid, gid }, ...layout }: Requests['config.shield']): object {
  const setFolders = (): void => {
    for (const folder of foldersOf(layout)) {
      enter(folder, { create: true })
      const isWorkspace = folder === WORKSPACE
      fs.chownSync('.', on ? 0 : uid, gid)
      fs.chmodSync('.', on ? (isWorkspace ? 0o1775 : 0o3770) : isWorkspace ? 0o755 : 0o700)
    }
  }
  if (on) setFolders()
  for (const path of layout.configuration.map((file) => `${layout.home}/${file}`)) {
    enter(dirname(path))
    // A missing file would be the agent's to create.
    if (on && !fs.lstatSync(basename(path), { throwIfNoEntry: false }))
      fs.writeFileSync(basename(path), '', { flag: 'wx' })
    withFile(path, (fd, { nlink }) => {
      if (nlink !== 1) throw new GuestError('guest.unsafe-path', `${path} has another hard link`)
      fs.fchownSync(fd, on ? 0 : uid, on ? 0 : gid)
      fs.fchmodSync(fd, on ? 0o444 : 0o600)
    })
  }
  if (!on) setFolders()
  return {}
}
