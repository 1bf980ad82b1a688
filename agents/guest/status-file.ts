// The JSON file in which an agent reports its own state.
import { uptime } from 'node:os'
import { readText } from './files.ts'
import type { LaunchRecord } from './launch-record.ts'
import type { ChannelStatusRequest, RunningProcess } from '../shared/protocol.ts'

/** The time of a launch is derived from the machine's uptime, which some kernels report in whole seconds. */
const CLOCK_TOLERANCE_MS = 1000

/** Returns a lookup by dotted key. A file that is missing or invalid has no keys. */
export function readStatusFile(path: string): (key: string) => unknown {
  const content = readText({ home: '', file: path.slice(1) })
  try {
    const data: unknown = JSON.parse(content.is === 'file' ? content.text : '')
    return (key) => key.split('.').reduce((parent, name) => (Object(parent) as Record<string, unknown>)[name], data)
  } catch {
    return () => undefined
  }
}

/** A channel is down unless this launch has reported it as connected: the file keeps the entries of earlier ones. */
export function readChannelReadiness(
  launch: LaunchRecord,
  { path, stateKey, timeKey, connected, channels }: ChannelStatusRequest,
): RunningProcess['readiness'] {
  const getValue = readStatusFile(path)
  const launchedAt = Date.now() - (uptime() - launch.uptime) * 1000 - CLOCK_TOLERANCE_MS
  const failing = channels.filter((channel) => {
    const [state, time] = [stateKey, timeKey].map((key) => getValue(key.replaceAll('{{channel}}', channel)))
    return !(state === connected && Date.parse(String(time)) >= launchedAt)
  })
  return { ready: failing.length === 0, failing }
}
