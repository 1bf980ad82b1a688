// A check's request leaves through the helper's Node, which the policy admits even where it denies the agent's program.
import { readFileSync, realpathSync } from 'node:fs'
import { delimiter, resolve } from 'node:path'
import { liveLaunch, sessionOf } from '../launch-record.ts'
import { matcher } from '../../shared/glob.ts'
import { guestRoot } from '../../system/paths.ts'
import { membersOf } from '../../system/processes.ts'

/** Whether `binaries` admits none of the agent's processes. False where their programs cannot be determined. */
export function isAgentDenied(binaries: string[]): boolean {
  // Without isolation the programs are the host's, and no policy applies to them.
  const launch = guestRoot() ? undefined : liveLaunch('api')
  if (!launch || !findExecutable(launch.pid)) return false
  // OpenShell resolves the links among a rule's binaries too.
  const isAdmitted = matcher([...binaries, ...binaries.flatMap((path) => resolveLinks(path) ?? [])])
  return !membersOf([sessionOf(launch), launch.pid]).some(({ pid }) => isAdmitted(findExecutable(pid) ?? ''))
}

/** Landlock hides the `exe` link of a process that another exec started. Its first argument is then used. */
function findExecutable(pid: number): string | undefined {
  try {
    const [program = ''] = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0')
    const candidates = (process.env.PATH ?? '').split(delimiter).map((directory) => resolve(directory, program))
    return [`/proc/${pid}/exe`, ...(program ? candidates : [])].map(resolveLinks).find(Boolean)
  } catch {
    return undefined
  }
}

function resolveLinks(path: string): string | undefined {
  try {
    return realpathSync(path)
  } catch {
    return undefined
  }
}
