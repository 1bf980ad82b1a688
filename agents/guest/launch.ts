import { once } from 'node:events'
import { fstatSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { uptime } from 'node:os'
import { WORKSPACE } from '../shared/layout.ts'
import { drainProcess, removeDrainRequest } from './drain.ts'
import { buildEnvironment, fill, placeholderNames, readCredentials } from './environment.ts'
import { prepareHistory } from './history.ts'
import { liveLaunch, recordedNames, sessionOf, writeLaunchRecord } from './launch-record.ts'
import { lockSandbox } from './lock.ts'
import { logPath, openLog } from './log.ts'
import { readMarker } from './marker.ts'
import { startMonitored } from './monitor.ts'
import { enter } from './no-follow.ts'
import { clearNotes, exitNote, monitorHasEnded } from './notes.ts'
import { orphansOf } from './orphans.ts'
import { guestRoot, isPrivileged, ownUid, realPath } from '../system/paths.ts'
import { bootId, identify, membersOf, terminate } from '../system/processes.ts'
import type { Reply, Requests } from '../shared/protocol.ts'
import { GuestError } from '../shared/errors.ts'
import { findStray } from './unmanaged.ts'

const LEFTOVER_GRACE_MS = 2000

export async function launch(request: Requests['launch']): Promise<object> {
  const { name, environment, marker, port, digest } = request
  if (isPrivileged()) throw new GuestError('agent.root', 'exec runs as root, and an agent is never launched as root')
  lockSandbox()

  const running = liveLaunch(name)
  if (running?.digest === digest && running.port === port) return {}
  const survivor = running ?? (request.pidFile && findStray(request.pidFile))
  if (survivor) throw new GuestError('agent.survivor', `an earlier ${name} process (PID ${survivor.pid}) still runs`)
  const published = readMarker(marker)
  if (published.is !== 'valid' || published.port !== marker.port) {
    throw new GuestError('marker.unpublished', `${marker.path} does not hold port ${marker.port}`)
  }

  await terminate(orphansOf(name), LEFTOVER_GRACE_MS)
  const listen = await freePort(guestRoot() ? 0 : port)
  const log = openLog(name)
  enter(environment.home, { create: true })
  if (request.history) prepareHistory(`${environment.home}/${request.history}`)
  if (request.drainFile) removeDrainRequest(request.drainFile)
  clearNotes(name)
  const child = await startMonitored({
    command: request.command.map((word) => fill(word, environment, listen)),
    cwd: realPath(WORKSPACE),
    env: buildEnvironment(environment, listen),
    log: { fd: log, path: realPath(logPath(name)) },
    note: realPath(exitNote(name)),
    counter: '/proc/vmstat',
  })
  const [started, monitor] = [child.pid, child.monitor].map((pid) => (pid > 1 ? identify(pid) : undefined))
  if (!started || !monitor) throw new GuestError('agent.exited', `the ${name} process ended at once`)

  writeLaunchRecord(name, {
    version: 1,
    pid: started.pid,
    startTime: started.startTime,
    bootId: bootId(),
    uid: ownUid(),
    port,
    listen,
    digest,
    credentials: readCredentials(request.credentials).digest,
    placeholders: placeholderNames(),
    providers: request.providers,
    uptime: uptime(),
    monitor: { pid: monitor.pid, startTime: monitor.startTime },
    logFrom: fstatSync(log).size,
  })
  await child.release()
  return {}
}

/** Ends the recorded process and then what it leaves in its session. Nothing is found by name or by port. */
export async function stop({ name, drain, graceMs }: Requests['stop']): Promise<Reply<'stop'>> {
  lockSandbox()
  const names = name ? [name] : recordedNames()
  await terminate(names.flatMap(orphansOf), LEFTOVER_GRACE_MS)
  const live = names.flatMap((each) => {
    const launch = liveLaunch(each)
    return launch ? [{ ...launch, name: each }] : []
  })
  const [first] = live
  if (!first) return {}
  const drainTimedOut = drain && drain.timeoutMs > 0 && !(await drainProcess(first, drain))
  // A process may have left its monitor's session for one of its own.
  const sessions = live.flatMap((launch) => [sessionOf(launch), launch.pid])
  const members = membersOf(sessions).filter(({ uid }) => uid === ownUid())
  await terminate(live, graceMs)
  if (drain) removeDrainRequest(drain)
  // Gives the monitor a moment to clean up.
  await Promise.all(live.map(monitorHasEnded))
  await terminate(members, LEFTOVER_GRACE_MS)
  for (const launch of live) clearNotes(launch.name)
  return drainTimedOut ? { drainTimedOut } : {}
}

async function freePort(port: number): Promise<number> {
  const server = createServer().listen(port, '127.0.0.1')
  await once(server, 'listening').catch(() => {
    throw new GuestError(
      'agent.survivor',
      `a process that sandkeeper did not launch listens on port ${port} inside the sandbox`,
    )
  })
  const bound = (server.address() as AddressInfo).port
  await once(server.close(), 'close')
  return bound
}
