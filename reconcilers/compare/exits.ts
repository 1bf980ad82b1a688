// What it means that a process ended by itself.
import type { Exit } from '../../agents/shared/protocol.ts'
import type { Desired } from '../model/desired.ts'
import type { SandboxRecord } from '../model/record.ts'
import { ifPresent } from '../model/observation.ts'
import { getOwn } from '../model/values.ts'
import type { ObservedState } from '../model/observed.ts'

const OUT_OF_MEMORY = 'was killed for lack of memory'
/** How long a kill for lack of memory stays in `status`. */
const REMEMBERED_MS = 60 * 60_000

export const nameOf = (process: string): string => (process === 'api' ? 'the agent' : `the ${process}`)

export const exitOf = ({ inside }: ObservedState, process: string): Exit | undefined =>
  getOwn(ifPresent(inside)?.exits, process)

export const asksForRestart = ({ manifest }: Desired, process: string, exit: Exit | undefined): boolean =>
  exit !== undefined && getOwn(manifest.processes, process)?.restartStatuses?.includes(exit.status) === true

/** Describes an exit, as a phrase that follows the process's name. The text is stored in `lastExit`. */
export function describeExit(
  { status, outOfMemory }: Exit,
  { resources }: Desired,
  { capabilities }: ObservedState,
): string {
  if (!outOfMemory) return `exited with status ${status}`
  return resources.memory && capabilities.isolates
    ? `${OUT_OF_MEMORY} (resources.memory is ${resources.memory})`
    : `${OUT_OF_MEMORY} (the sandbox has no limit of its own)`
}

/** A message if one of `processes` is down after an out-of-memory kill. Otherwise undefined. */
export function memoryKill(desired: Desired, view: ObservedState, processes: string[]): string | undefined {
  for (const process of processes) {
    const exit = exitOf(view, process)
    if (exit?.outOfMemory) return `${nameOf(process)} ${describeExit(exit, desired, view)}`
  }
  return undefined
}

export function recentMemoryKill({ lastExit }: SandboxRecord, now: number): string | undefined {
  return lastExit?.cause.includes(OUT_OF_MEMORY) && Math.abs(now - lastExit.at) < REMEMBERED_MS
    ? lastExit.cause
    : undefined
}
