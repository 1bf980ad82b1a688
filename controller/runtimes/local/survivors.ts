import { readFileSync } from 'node:fs'
import { allPids, identify } from '../../../agents/system/processes.ts'

/** A launched process that has this workspace as its home, as after the loss of the state folder. Linux only. */
export function runningIn(workspace: string): number | undefined {
  return allPids().find((pid) => {
    try {
      const variables = readFileSync(`/proc/${pid}/environ`, 'utf8').split('\0')
      return variables.includes(`HOME=${workspace}`) && identify(pid)?.session === pid
    } catch {
      return false
    }
  })
}
