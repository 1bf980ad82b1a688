// Puts an uploaded archive in place. No live file is touched until all of the archive is unpacked and checked, and from
// then on a run that is cut short is finished by the next.
import { spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import * as fs from 'node:fs'
import { dirname } from 'node:path'
import { loginsAt } from '../archive/databases.ts'
import { collect, type Entry, isHole } from '../archive/entry.ts'
import { among, isWithin, printable } from '../archive/names.ts'
import { type Checksums, matchesChecksums, openArchive } from '../archive/open.ts'
import { guestPathOf, nameOf } from '../archive/parts.ts'
import { ARCHIVE_MANIFEST, STAGING, WORKSPACE } from '../shared/layout.ts'
import { look, removeTree } from './any-name.ts'
import { lockSandbox } from './lock.ts'
import { holdsDatabase, type Item, merge, type Merge } from './merge.ts'
import { aroundMounts, mountsOf } from './mounts.ts'
import { enter } from './no-follow.ts'
import { realPath } from '../system/paths.ts'
import type { Reply, RestoreRequest } from '../shared/protocol.ts'
import { GuestError, reasonOf } from '../shared/errors.ts'
import { keepLogins } from '../archive/sqlite.ts'

/** The helper of a run that was killed may still be at work. */
const LOCK_SECONDS = 600
const SYNC_MS = 10 * 60_000

export async function restore(request: RestoreRequest): Promise<Reply<'restore'>> {
  const { archive, parts, resumed } = request
  const stagings = Object.values(parts).map((folder) => `${folder}/${STAGING}`)
  const planFile = realPath(`${parts.data}/${STAGING}/plan.json`)

  lockSandbox(LOCK_SECONDS)
  if (resumed) finishSwap(parts.data)
  if (resumed && fs.existsSync(planFile)) merge(JSON.parse(fs.readFileSync(planFile, 'utf8')) as Merge)

  let plan: Merge
  try {
    fs.rmSync(planFile, { force: true })
    stagings.forEach(removeTree)
    plan = withLogins(request, aroundMounts(await unpack(request), mountsOf(request.databases.home)))
    // Without this, a power cut could keep the renames and lose the data.
    sync(stagings)
    fs.writeFileSync(`${planFile}.new`, JSON.stringify(plan), { flush: true })
    fs.renameSync(`${planFile}.new`, planFile)
  } catch (error) {
    stagings.forEach(removeTree)
    throw new GuestError('restore.unpack', `the archive could not be unpacked: ${reasonOf(error)}`)
  } finally {
    fs.rmSync(realPath(archive), { force: true })
  }
  const notes = merge(plan)
  sync(stagings)
  fs.rmSync(planFile)
  stagings.forEach(removeTree)
  return { notes }
}

/** The first release moved a whole home, with the live credentials in it, and may have been killed while it did. */
function finishSwap(home: string): void {
  const staging = `${WORKSPACE}/${STAGING}`
  if (home === WORKSPACE || !look(`${staging}/ready`) || !look(`${staging}/data`)) return
  removeTree(home)
  fs.renameSync(realPath(`${staging}/data`), realPath(home))
}

/** Files are unpacked under numbers, so that no name, link or mode of the archive has any effect yet. */
async function unpack({ archive, parts, skip, keep, exact, unsaved, mark, remove }: RestoreRequest): Promise<Merge> {
  const [isSkipped, isKept] = [among(skip), among(keep)]
  const ready = new Set<string>()
  const stagingOf = (folder: string): string => {
    if (!ready.has(folder)) prepare(folder)
    ready.add(folder)
    return `${folder}/${STAGING}`
  }
  stagingOf(parts.data)

  const items: Item[] = []
  const sums = new Map<string, string>()
  let listed: Checksums | undefined
  for await (const entry of openArchive(realPath(archive))) {
    const { type, mode, mtimeMs, target, body } = entry
    if (entry.path === ARCHIVE_MANIFEST) {
      listed = JSON.parse((await collect(body)).toString()) as Checksums
      continue
    }
    const path = guestPathOf(parts, entry)
    const folder = parts[entry.path.replace(/\/.*/s, '')]
    const isTaken = path && folder && !isSkipped(path) && !isWithin(`${folder}/${STAGING}`, path)
    const staged = isTaken ? `${stagingOf(folder)}/${items.length}` : undefined
    if (type === 'file') sums.set(entry.path, await writeFile(entry, staged))
    if (path && staged) items.push({ path, type, mode, mtimeMs, target, staged, keep: isKept(path) || undefined })
  }
  if (!listed || !matchesChecksums(listed, sums)) throw new Error('its files do not match their checksums')
  return { parts, exact, items, unsaved, mark, remove, notes: [] }
}

function prepare(folder: string): void {
  const isNew = !look(folder)
  enter(folder, { create: true })
  if (isNew) fs.chmodSync('.', 0o700)
  fs.mkdirSync(STAGING, { mode: 0o700 })
  process.chdir('/')
}

/** Gives the checksum, also of a file that is not taken. */
async function writeFile({ body, size }: Entry, staged?: string): Promise<string> {
  const sum = createHash('sha256')
  const fd = staged === undefined ? undefined : fs.openSync(realPath(staged), 'wx', 0o600)
  let position = 0
  for await (const chunk of body) {
    sum.update(chunk)
    if (fd !== undefined && !isHole(chunk)) {
      for (let done = 0; done < chunk.length;) done += fs.writeSync(fd, chunk, done, undefined, position + done)
    }
    position += chunk.length
  }
  if (fd !== undefined) {
    fs.ftruncateSync(fd, size)
    fs.closeSync(fd)
  }
  return sum.digest('hex')
}

/** A live database whose logins cannot be carried over is their only copy, and so is set aside. */
function withLogins({ databases, parts }: RestoreRequest, plan: Merge): Merge {
  const paths = new Set(plan.items.map(({ path }) => path))
  for (const { path, type, staged, keep } of plan.items) {
    const logins = type === 'file' && !keep ? loginsAt(databases, path) : undefined
    if (!logins || !holdsDatabase(staged) || !look(dirname(path))?.isDirectory() || !look(path)?.isFile()) continue
    // A change to the database alone would not fit a log that comes with it.
    const why = ['-wal', '-journal'].some((log) => paths.has(path + log))
      ? 'the snapshot holds it unchecked'
      : keepLogins(realPath(path), realPath(staged), { program: databases.program, logins })
    if (why === undefined) continue
    plan.unsaved.push(path)
    plan.notes.push(printable(`could not keep the logins of ${nameOf(parts, path)}, so log in again: ${why}`))
  }
  return plan
}

function sync(folders: string[]): void {
  const flags = process.platform === 'linux' ? ['-f', ...folders.filter(look).map(realPath)] : []
  spawnSync('sync', flags, { timeout: SYNC_MS })
}
