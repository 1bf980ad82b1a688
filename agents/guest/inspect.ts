import { uptime } from 'node:os'
import { overriddenVariables } from './dotenv.ts'
import { placeholderNames, readCredentials, readStablePlaceholders } from './environment.ts'
import { isOnPath } from '../system/programs.ts'
import { describeFile, readText } from './files.ts'
import { unusableFolders } from './folders.ts'
import { healthOf, readinessOf } from './health.ts'
import { historyRefusal } from './history.ts'
import { type LaunchRecord, liveLaunch, recordedNames } from './launch-record.ts'
import { readMarker } from './marker.ts'
import { readExit } from './notes.ts'
import { findMisowned } from './ownership.ts'
import { isPrivileged, ownUid } from '../system/paths.ts'
import { isAlive } from '../system/processes.ts'
import type { InspectReply, ProbeRequest, Requests, RunningProcess } from '../shared/protocol.ts'
import { readShield } from './config-lock.ts'
import { readChannelReadiness } from './status-file.ts'
import { findStray } from './unmanaged.ts'

type Probed = Required<Pick<InspectReply, 'processes' | 'exits'>>

/** Reports the sandbox's processes, marker, configuration and files. Changes nothing. */
export async function inspect(request: Requests['inspect']): Promise<InspectReply> {
  const { home, configFile, envFile, pidFile, layout } = request
  const privileged = isPrivileged()
  const { processes, exits }: Probed = privileged ? { processes: {}, exits: {} } : await probeProcesses(request)
  const stray = pidFile && findStray(pidFile)
  const serving = !stray && processes.api?.health === 'ok' ? liveLaunch('api') : undefined
  return {
    uid: ownUid(),
    gid: process.getgid?.() ?? 0,
    privileged,
    marker: readMarker(request.marker),
    processes,
    exits,
    unusable: unusableFolders(home, request.marker.path),
    stray: stray && { pid: stray.pid, startTime: stray.startTime, uid: stray.uid },
    // A program in the home may be one of the spec's own files, not written yet.
    missingPrograms: request.processes.map(({ program }) => program).filter((p) => !p.includes('{{') && !isOnPath(p)),
    config: configFile ? readText({ home, file: configFile }) : { is: 'missing' },
    files: Object.fromEntries(request.files.map((path) => [path, describeFile(`${home}/${path}`)])),
    overridden: envFile ? overriddenVariables({ home, ...envFile }) : [],
    credentials: readCredentials(request.credentials),
    placeholders: placeholderNames(),
    stablePlaceholders: readStablePlaceholders(),
    misowned: findMisowned(layout, serving && Date.now() - (uptime() - serving.uptime) * 1000),
    historyRefused: historyRefusal(layout),
    shield: readShield(layout),
  }
}

async function probeReadiness(launch: LaunchRecord, probes: ProbeRequest): Promise<RunningProcess['readiness']> {
  const reported = probes.readiness ? await readinessOf(launch, probes.readiness) : undefined
  return probes.channelStatus && reported?.ready !== false
    ? readChannelReadiness(launch, probes.channelStatus)
    : reported
}

async function probeProcesses({ processes, heal }: Requests['inspect']): Promise<Probed> {
  const found: Probed = { processes: {}, exits: {} }
  await Promise.all(
    recordedNames().map(async (name) => {
      const launch = liveLaunch(name)
      const probes = processes.find((process) => process.name === name)
      const health = launch && probes ? await healthOf(launch, probes, heal) : 'ok'
      const readiness = launch && health === 'ok' && probes ? await probeReadiness(launch, probes) : undefined
      if (launch && isAlive(launch)) {
        const { pid, startTime, uid, port, digest, credentials, placeholders, providers } = launch
        const facts = { pid, startTime, uid, port, digest, credentials, placeholders, providers }
        found.processes[name] = { ...facts, health, readiness }
      } else {
        const exit = await readExit(name)
        if (exit) found.exits[name] = exit
      }
    }),
  )
  return found
}
