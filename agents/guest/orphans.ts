// Finds the processes that an ended process left running in its session.
import { readFileSync, readlinkSync } from 'node:fs'
import { readRecord } from './launch-record.ts'
import { guestRoot, ownUid } from '../system/paths.ts'
import { bootId, type ProcessRef, identify, isAlive, membersOf, type ProcessInfo } from '../system/processes.ts'

/**
 * The kernel gives out no PID that a living session has for its id. But once a session is empty, or the sandbox has
 * restarted, the id can be reused, so both cases are ruled out. Only Linux shows enough for that.
 */
export function orphansOf(name: string): ProcessInfo[] {
  const record = process.platform === 'linux' ? readRecord(name) : undefined
  if (!record || record.bootId !== bootId() || isAlive(record)) return []
  if (Number(identify(1)?.startTime) > Number(record.startTime)) return []
  return [record.monitor ?? [], record].flat().flatMap((leader: ProcessRef) => {
    if (identify(leader.pid) && !isAlive(leader)) return []
    const members = membersOf([leader.pid]).filter(({ uid }) => uid === ownUid())
    return members.some(isOfThisSandbox) ? members : []
  })
}

/** Without isolation, a sandbox's processes have its root folder in their working directory or variables. */
function isOfThisSandbox({ pid }: ProcessRef): boolean {
  const root = guestRoot()
  try {
    return (
      !root ||
      `${readlinkSync(`/proc/${pid}/cwd`)}/\0${readFileSync(`/proc/${pid}/environ`, 'utf8')}`.includes(`${root}/`)
    )
  } catch {
    return false
  }
}
