// Lets a process finish its work before it is stopped.
import { rmSync } from 'node:fs'
import { basename, dirname } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { readText } from './files.ts'
import { enter, replaceFile } from './no-follow.ts'
import { readStatusFile } from './status-file.ts'
import type { DrainFile, DrainRequest } from '../shared/protocol.ts'
import { isAlive, type ProcessRef } from '../system/processes.ts'

/** A process that has not acknowledged the request by then is stopped without a drain. */
const ACKNOWLEDGE_TIMEOUT_MS = 15_000
const POLL_INTERVAL_MS = 100

export function isDrainRequested({ path, content }: DrainFile): boolean {
  const found = readText({ home: '', file: path.slice(1) })
  return found.is === 'file' && found.text === content
}

export function removeDrainRequest(file: DrainFile): void {
  if (!isDrainRequested(file)) return
  enter(dirname(file.path))
  rmSync(basename(file.path), { force: true })
}

/** Returns whether the process became idle or exited in time. The request stays until `removeDrainRequest`. */
export async function drainProcess(target: ProcessRef, request: DrainRequest): Promise<boolean> {
  const { path, content, statusPath, acknowledged, idle, timeoutMs } = request
  try {
    replaceFile(path, content, 0o600)
  } catch {
    // A full disk or a read-only home must not prevent the stop.
    return false
  }
  const startedAt = performance.now()
  const waitForStatus = async (expected: Record<string, unknown>, limitMs: number): Promise<boolean> => {
    while (isAlive(target)) {
      const getValue = readStatusFile(statusPath)
      if (Object.entries(expected).every(([key, value]) => getValue(key) === value)) return true
      if (performance.now() - startedAt >= limitMs) return false
      await sleep(POLL_INTERVAL_MS)
    }
    return true
  }
  return (
    (await waitForStatus(acknowledged, Math.min(timeoutMs, ACKNOWLEDGE_TIMEOUT_MS))) &&
    waitForStatus({ ...acknowledged, ...idle }, timeoutMs)
  )
}
