import { Type, type Static } from 'typebox'
import { identify, isAlive } from '../../agents/system/processes.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Disk } from './disk.ts'
import { decode, encode } from '../util/format.ts'

export const HEARTBEAT_MS = 10_000

const FILE = 'watcher.json'
const Heartbeat = Type.Object({
  pid: Type.Integer(),
  startTime: Type.String(),
  heartbeat: Type.String(),
  /** The watcher's state for each sandbox. */
  states: Type.Record(Type.String(), Type.String()),
})
export type WatcherStatus = Omit<Static<typeof Heartbeat>, 'startTime'> & { running: boolean }

export function writeHeartbeat(disk: Disk, states: Record<string, string>): AsyncResult<void> {
  const { pid, startTime } = identify(process.pid) ?? {}
  return disk.write(FILE, encode({ pid, startTime, heartbeat: new Date().toISOString(), states }))
}

/** Undefined if no watcher has ever run. One that is frozen does not count as running. */
export function readHeartbeat(disk: Disk): AsyncResult<WatcherStatus | undefined> {
  return disk.read(FILE).map((text) => {
    const beat = text ? decode(Heartbeat, text, FILE).unwrapOr(undefined) : undefined
    if (!beat) return undefined
    const { pid, heartbeat, states } = beat
    return { pid, heartbeat, states, running: isAlive(beat) && Date.now() - Date.parse(heartbeat) < 6 * HEARTBEAT_MS }
  })
}
