import { existsSync, readFileSync } from 'node:fs'
import { liveLaunch, recordedNames } from './launch-record.ts'
import { realPath } from '../system/paths.ts'
import { isAlive } from '../system/processes.ts'
import type { Reply, Requests } from '../shared/protocol.ts'
import { GuestError } from '../shared/errors.ts'

export function discover({ homes }: Requests['discover']): Reply<'discover'> {
  const launches = recordedNames().flatMap((name) => {
    const launch = liveLaunch(name)
    return launch
      ? [[name, { pid: launch.pid, startTime: launch.startTime, uid: launch.uid, port: launch.port }] as const]
      : []
  })
  return {
    homes: homes.filter((home) => existsSync(realPath(home))),
    launches: Object.fromEntries(launches),
    variables: process.env as Record<string, string>,
  }
}

/** The variables that a process was started with. OpenShell shows them only to root. */
export function environ(target: Requests['environ']): Reply<'environ'> {
  const text = readFileSync(`/proc/${target.pid}/environ`, 'utf8')
  if (!isAlive(target)) throw new GuestError('agent.exited', 'the process has ended')
  const entries = text.split('\0').flatMap((entry) => {
    const [, name, value = ''] = /^([A-Za-z_]\w*)=(.*)$/s.exec(entry) ?? []
    return name ? [[name, value] as const] : []
  })
  return Object.fromEntries(entries)
}
