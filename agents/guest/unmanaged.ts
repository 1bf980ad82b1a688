import { readFileSync } from 'node:fs'
import { liveLaunch, sessionOf } from './launch-record.ts'
import { withFile } from './no-follow.ts'
import { commandLine, identify, terminate, type ProcessInfo } from '../system/processes.ts'
import type { PidFile, Requests } from '../shared/protocol.ts'

/** A live copy of the agent that we did not launch, going by the agent's own PID file. */
export function findStray(pidFile: PidFile): ProcessInfo | undefined {
  const named = namedProcess(pidFile)
  const launch = named && liveLaunch('api')
  return launch && (named.pid === launch.pid || named.session === sessionOf(launch)) ? undefined : named
}

export async function stopStray({ pid, startTime, pidFile }: Requests['stray.stop']): Promise<object> {
  const named = namedProcess(pidFile)
  if (named?.pid === pid && named.startTime === startTime) await terminate([named])
  return {}
}

/** The file outlives its process and the agent can write it, so the start time and the arguments must agree too. */
function namedProcess(pidFile: PidFile): ProcessInfo | undefined {
  try {
    const text = withFile(pidFile.path, (fd, { size }) => (size < 65_536 ? readFileSync(fd, 'utf8') : undefined))
    const { pid, start_time } = JSON.parse(text ?? '') as { pid: unknown; start_time: unknown }
    const live = typeof pid === 'number' && pid > 1 ? identify(pid) : undefined
    return live?.startTime === String(start_time) && commandLine(live.pid).includes(pidFile.arguments)
      ? live
      : undefined
  } catch {
    return undefined
  }
}
