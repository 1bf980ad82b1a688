// Finds and repairs files that the agent cannot access, after a run as another user or an accidental chmod.
import * as fs from 'node:fs'
import { basename, dirname } from 'node:path'
import { matcher } from '../shared/glob.ts'
import { RUN_FOLDER } from '../shared/layout.ts'
import { historyRefusal, prepareHistory } from './history.ts'
import { mountsOf } from './mounts.ts'
import { enter, modeOf, sameFile, statsOf } from './no-follow.ts'
import { ownUid } from '../system/paths.ts'
import type { InspectReply, Layout, Owner } from '../shared/protocol.ts'
import { errorCode } from '../shared/errors.ts'
import { foldersOf, isShieldedFolder, OTHERS_WRITE } from './config-lock.ts'

const MAX_ENTRIES = 50_000
/** Beside a running agent, files in folders that have not changed are looked at only up to this many. */
const UNCHANGED_ENTRIES = 2000

interface Fault {
  path: string
  stats: fs.Stats
  /** The permission bits that its owner must have. */
  needs: number
}

/**
 * Given the time since when the agent runs, it takes a shorter look, and only for what another user owns.
 * Modes are then the agent's own business.
 */
export function findMisowned(layout: Layout, runningSince?: number): InspectReply['misowned'] {
  const faults = findFaults(layout, ownUid(), runningSince).filter(
    ({ stats }) => runningSince === undefined || (stats.uid !== ownUid() && !(stats.mode & OTHERS_WRITE)),
  )
  const foreign = faults.some(({ stats }) => stats.uid !== ownUid())
  return faults[0] && { count: faults.length, example: faults[0].path, foreign }
}

export function repairLayout({ owner, ...layout }: Layout & { owner: Owner }): object {
  // A folder that was closed shows what is in it only after its own repair.
  for (let round = 0; round < 3; round++) {
    for (const fault of findFaults(layout, owner.uid)) {
      try {
        repair(fault, owner)
      } catch (error) {
        // The agent may be running, and removing files.
        if (errorCode(error) !== 'ENOENT') throw error
      }
    }
  }
  if (layout.history && ownUid() === 0 && !historyRefusal(layout))
    prepareHistory(`${layout.home}/${layout.history}`, owner)
  return {}
}

function repair({ path, stats, needs }: Fault, { uid, gid }: Owner): void {
  enter(dirname(path))
  // The sandbox user cannot open what has no read bit, and can do no harm by name that the agent could not do itself.
  if (ownUid() !== 0) return stats.uid === uid ? fs.chmodSync(basename(path), modeOf(stats) | needs) : undefined

  const fd = fs.openSync(basename(path), fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK)
  try {
    const opened = fs.fstatSync(fd)
    if (!sameFile(opened, stats) || !isRepairable(opened)) return
    fs.fchownSync(fd, uid, gid)
    fs.fchmodSync(fd, (modeOf(opened) & 0o777) | needs)
  } finally {
    fs.closeSync(fd)
  }
}

/** A second hard link may be the file's real home, outside the paths that we may touch. */
const isRepairable = (stats: fs.Stats): boolean => stats.isDirectory() || (stats.isFile() && stats.nlink === 1)

function findFaults(layout: Layout, uid: number, runningSince?: number): Fault[] {
  const { home, runtimeFiles, writablePaths, configuration, caches = [], history } = layout
  const isRuntime = matcher([...runtimeFiles, ...(history ? [history] : [])])
  const isWritable = matcher(writablePaths)
  const isSkipped = matcher(runningSince === undefined ? [] : caches)
  const shieldable = foldersOf(layout)
  const mounts = mountsOf(home)
  const faults: Fault[] = []
  let seen = 0

  /** Breadth first, so that a limit cuts off what lies deepest. It only looks: a repair finds its own way, past no link. */
  const walk = (top: string, needsOf: (relative: string, stats: fs.Stats) => number | undefined): void => {
    const folders: [prefix: string, stats: fs.Stats][] = []
    const visit = (relative: string, stats = tried(() => fs.lstatSync(relative))): void => {
      const path = relative ? `${top}/${relative}` : top
      if (!stats || !isRepairable(stats) || mounts.includes(path)) return
      const needs = isShieldedFolder(stats) && shieldable.includes(path) ? undefined : needsOf(relative, stats)
      if (needs !== undefined && (stats.uid !== uid || (stats.mode & needs) !== needs))
        faults.push({ path, stats, needs })
      if (stats.isDirectory() && !isSkipped(relative)) folders.push([relative && `${relative}/`, stats])
    }
    const stats = statsOf(top)
    if (stats) visit('', stats)
    if (!tried(() => (enter(top), true))) return
    for (const [prefix, { ctimeMs }] of folders) {
      // Whoever creates or replaces a file changes its folder.
      const whole = runningSince === undefined || ctimeMs >= runningSince
      for (const entry of tried(() => fs.readdirSync(`./${prefix}`, { withFileTypes: true })) ?? []) {
        if (++seen > MAX_ENTRIES) return
        if (whole || seen <= UNCHANGED_ENTRIES || entry.isDirectory()) visit(prefix + entry.name)
      }
    }
  }
  walk(RUN_FOLDER, (name) => (/^lock$|\.log$/.test(name) ? 0o600 : undefined))
  walk(home, (path, stats) => {
    if (path === '') return writablePaths.includes('*') && !(stats.mode & OTHERS_WRITE) ? 0o700 : undefined
    if (configuration.includes(path) && (stats.mode & 0o222) === 0) return undefined
    if (isRuntime(path)) return stats.isDirectory() ? 0o700 : 0o600
    if (!isWritable(path)) return undefined
    // Deeper down, a read-only file or folder is the agent's own choice.
    return stats.isDirectory() && !path.includes('/') ? 0o700 : 0
  })
  return faults
}

/** An unreadable or deleted path is skipped. */
function tried<T>(look: () => T): T | undefined {
  try {
    return look()
  } catch {
    return undefined
  }
}
