import { uptime } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import { isDrainRequested } from './drain.ts'
import { type LaunchRecord, liveLaunch, readRecord } from './launch-record.ts'
import { logSince } from './log.ts'
import { isOverdue, readExit, setOverdue } from './notes.ts'
import { isAlive } from '../system/processes.ts'
import type { ProbeRequest, Reply, Requests, RunningProcess } from '../shared/protocol.ts'
import { probe, statusIn, isGood } from '../system/http-probe.ts'
const LOOPBACK = '127.0.0.1'

/** A release of the agent that lacks the path says 404, and has started as far as anybody can tell. */
async function hasStarted({ listen }: LaunchRecord, { startup, timeoutMs }: ProbeRequest): Promise<boolean> {
  return !startup || /^[234]/.test((await probe(LOOPBACK, listen, startup, statusIn, timeoutMs)).status)
}

const isWithin = (ms: number, since: number): boolean => (uptime() - since) * 1000 < ms

/** A process fails only after its start-up allowance, and only on several probes in a row. */
export async function healthOf(
  launch: LaunchRecord,
  request: ProbeRequest,
  { failures, intervalMs, startupMs }: Requests['inspect']['heal'],
): Promise<RunningProcess['health']> {
  // A stop that was interrupted leaves a process that answers its health path and accepts no work.
  if (request.drainFile && isDrainRequested(request.drainFile)) return 'failing'
  const overdue = isOverdue(request.name)
  for (let failed = 1; ; failed++) {
    const { status, refused } = await probe(LOOPBACK, launch.listen, request.health, statusIn, request.timeoutMs)
    const young = isWithin(startupMs, launch.uptime)
    // Its startup path also fails while it drains, which is no fault in a process that has once started.
    if (isGood(status) && (!(young || overdue) || (await hasStarted(launch, request)))) return 'ok'
    if (young || (refused && request.restartsInPlace && !overdue)) return 'starting'
    if (failed >= failures || !isAlive(launch)) return 'failing'
    await sleep(intervalMs)
  }
}

/**
 * Of the answer, only plain names in the JSON lists `failing` and `suppressed` leave the sandbox. The second has the
 * channels that the agent keeps off after a series of crashes, while it answers with status 200.
 */
export async function readinessOf({ listen }: LaunchRecord, path: string): Promise<RunningProcess['readiness']> {
  const { status, text } = await probe(LOOPBACK, listen, path, (sofar) => /^[34]/.test(statusIn(sofar)))
  if (/^[34]/.test(status)) return undefined
  const suppressed = findNames(text, 'suppressed')
  const failing = [...(isGood(status) ? [] : findNames(text, 'failing')), ...suppressed]
  return { ready: isGood(status) && suppressed.length === 0, failing: failing.slice(0, 10) }
}

function findNames(json: string, key: string): string[] {
  const list = new RegExp(`"${key}"\\s*:\\s*\\[([^\\]]*)\\]`).exec(json)?.[1] ?? ''
  return list.split(',').flatMap((each) => /^\s*"([a-z][\w:.-]{0,39})"\s*$/.exec(each)?.[1] ?? [])
}

export async function awaitHealth(request: Requests['await']): Promise<Reply<'await'>> {
  const { name, health, timeoutMs, startupMs, restartsInPlace } = request
  const launch = liveLaunch(name)
  // Nobody saw a restart in place begin, so its allowance counts from now.
  const since = restartsInPlace || !launch ? uptime() : launch.uptime
  const log = (): string => logSince(name, readRecord(name)?.logFrom)
  for (let pause = 20; launch && isAlive(launch); pause = Math.min(pause * 1.5, 200)) {
    const { status } = await probe(LOOPBACK, launch.listen, health, statusIn, timeoutMs)
    const well = isGood(status) && (await hasStarted(launch, request))
    if (!isAlive(launch)) break
    if (well || !isWithin(startupMs, since)) {
      setOverdue(name, !well)
      return well ? { outcome: 'ok' } : { outcome: 'silent', log: log() }
    }
    await sleep(pause)
  }
  return { outcome: 'exited', exit: await readExit(name), log: log() }
}
