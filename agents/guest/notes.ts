// What is noted beside a launch record after the launch: how its process ended, and that it took too long to start.
import { readFileSync, rmSync } from 'node:fs'
import { basename } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { RUN_FOLDER } from '../shared/layout.ts'
import { type LaunchRecord, readRecord } from './launch-record.ts'
import { RECENT_KILL } from './monitor.ts'
import { enter, replaceFile, withFile } from './no-follow.ts'
import { isAlive } from '../system/processes.ts'
import type { Exit } from '../shared/protocol.ts'

const KILLED = 128 + 9
const NOTE_WAIT_MS = 1000

export const exitNote = (name: string): string => `${RUN_FOLDER}/${name}.exit`
const overdueNote = (name: string): string => `${RUN_FOLDER}/${name}.overdue`

function read(path: string): string | undefined {
  try {
    return withFile(path, (fd, { size }) => (size < 64 ? readFileSync(fd, 'utf8') : undefined))
  } catch {
    return undefined
  }
}

export function clearNotes(name: string): void {
  enter(RUN_FOLDER)
  for (const path of [exitNote(name), overdueNote(name)]) rmSync(basename(path), { force: true, recursive: true })
}

/** Waits a little for the monitor of a process that has ended. */
export async function monitorHasEnded({ monitor }: LaunchRecord): Promise<void> {
  for (let waited = 0; monitor && waited < NOTE_WAIT_MS && isAlive(monitor); waited += 10) await sleep(10)
}

/** How a process ended by itself. Undefined while it runs, after our own stop, and where no monitor saw it. */
export async function readExit(name: string): Promise<Exit | undefined> {
  const record = readRecord(name)
  const monitor = record?.monitor
  if (!monitor || isAlive(record)) return undefined
  await monitorHasEnded(record)
  const [, pid, status, kills] = /^(\d+) (\d{1,3}) (\d+)\n$/.exec(read(exitNote(name)) ?? '')?.map(Number) ?? []
  if (pid !== monitor.pid || status === undefined) return undefined
  return { status, outOfMemory: status === KILLED && kills === RECENT_KILL }
}

export const isOverdue = (name: string): boolean => read(overdueNote(name)) !== undefined

export function setOverdue(name: string, overdue: boolean): void {
  if (overdue) replaceFile(overdueNote(name), '', 0o600)
  else if (isOverdue(name)) rmSync(basename(overdueNote(name)))
}
