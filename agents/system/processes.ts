// The process table of the machine that this runs on: a sandbox for the helper, the host for the controller.
import { spawnSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { errorCode, GuestError } from '../shared/errors.ts'

/** Identifies one process. A PID alone does not, since PIDs are reused. */
export interface ProcessRef {
  pid: number
  startTime: string
}

export interface ProcessInfo extends ProcessRef {
  uid: number
  /** On Linux the session, elsewhere the process group. A process that we launch leads both. */
  session: number
}

const linux = process.platform === 'linux'
const ps = (...args: string[]): string => spawnSync('ps', args, { encoding: 'utf8' }).stdout.trim()

function readProc(pid: number, file: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8')
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'EPERM'].includes(errorCode(error) ?? '')) return undefined
    throw error
  }
}

/** Undefined for a process that has ended, reaped or not. */
export function identify(pid: number): ProcessInfo | undefined {
  if (!linux) {
    const [state, uid, group, ...start] = ps('-o', 'state=,uid=,pgid=,lstart=', '-p', `${pid}`).split(/\s+/)
    if (!state || state.startsWith('Z')) return undefined
    return { pid, uid: Number(uid), session: Number(group), startTime: start.join(' ') }
  }
  const stat = statOf(pid)
  const uid = stat && /^Uid:\s+(\d+)/m.exec(readProc(pid, 'status') ?? '')?.[1]
  return stat && uid !== undefined ? { ...stat, uid: Number(uid) } : undefined
}

function statOf(pid: number): Omit<ProcessInfo, 'uid'> | undefined {
  const stat = readProc(pid, 'stat')
  if (!stat) return undefined
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 20)
  // A process whose first thread has ended shows as a zombie while its other threads still hold its files.
  if (fields[0] === 'X' || (fields[0] === 'Z' && fields[17] === '1')) return undefined
  return { pid, session: Number(fields[3]), startTime: fields[19] ?? '' }
}

export const isAlive = ({ pid, startTime }: ProcessRef): boolean =>
  (linux ? statOf : identify)(pid)?.startTime === startTime

export const allPids = (): number[] =>
  (linux ? readdirSync('/proc') : ps('-axo', 'pid=').split(/\s+/)).map(Number).filter((pid) => pid > 0)

/** For matching only. Arguments can hold secrets, so never print them. */
export const commandLine = (pid: number): string =>
  linux ? (readProc(pid, 'cmdline') ?? '').replaceAll('\0', ' ') : ps('-ww', '-o', 'command=', '-p', `${pid}`)

export const bootId = (): string => (linux ? readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim() : '')

/** Asks the processes to end, then forces them, and returns once they are gone. */
export async function terminate(targets: ProcessRef[], graceMs = 15_000): Promise<void> {
  // SIGCONT lets a frozen process act on its SIGTERM.
  if (await signalAndWait(targets, ['SIGTERM', 'SIGCONT'], graceMs)) return
  if (await signalAndWait(targets, ['SIGKILL'], 5000)) return
  throw new GuestError('process.survived', `process ${targets.find(isAlive)?.pid} survived SIGKILL`)
}

async function signalAndWait(targets: ProcessRef[], signals: NodeJS.Signals[], waitMs: number): Promise<boolean> {
  for (const target of targets.filter(isAlive)) {
    try {
      for (const signal of signals) process.kill(target.pid, signal)
    } catch (error) {
      if (errorCode(error) !== 'ESRCH') throw error
    }
  }
  for (let waited = 0; waited < waitMs && targets.some(isAlive); waited += 20) await sleep(20)
  return !targets.some(isAlive)
}

export const membersOf = (sessions: (number | undefined)[]): ProcessInfo[] =>
  allPids()
    .flatMap((pid) => identify(pid) ?? [])
    .filter(({ session }) => sessions.includes(session))
