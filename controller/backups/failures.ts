// What restic's exit statuses and complaints mean.
import { printable } from '../../agents/archive/names.ts'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import { valueAt } from '../../reconcilers/model/values.ts'
import { parseJson } from '../util/format.ts'

export const INSTALL_RESTIC = 'Install restic 0.17 or later.'
export const MISSING_RESTIC = problem('backup.no-restic', 'restic is not installed, or not on PATH', INSTALL_RESTIC)
export const NO_REPOSITORY = 'backup.no-repository'
export const LOCKED = 'backup.locked'

const RETRY = / returned error, retrying after (?:(\d+)m)?([\d.]+)(m?s): /
const MAX_QUOTE = 400

/** The pause in milliseconds that a line of stderr announces, or 0. */
export function retryDelayOf(line: string): number {
  const [, minutes = 0, count = 0, unit] = RETRY.exec(line) ?? []
  return Number(minutes) * 60_000 + Number(count) * (unit === 's' ? 1000 : 1)
}

export const unreachable = (location: string, why: string): Problem =>
  problem(
    'backup.unreachable',
    `the repository ${location} cannot be reached: ${quote(why)}`,
    'Check that its server is up, and backup.repository in the Host.',
  )

/** A message is the same each time, so that a watcher reports it once. */
function quote(line: string): string {
  const said = valueAt(parseJson(line).unwrapOr(undefined), ['message'])
  const plain = (typeof said === 'string' ? said : line)
    .replace(/\nIs there a repository at the following location.*/s, '')
    .replace(RETRY, ': ')
    .replace(/^Fatal: /, '')
  return printable(plain.replace(/\s+/g, ' ').trim().slice(0, MAX_QUOTE))
}

/** restic takes this for a fault, and retries. Its init creates the bucket. */
const NO_BUCKET = /<config\/>.*The specified bucket does not exist/
const FULL = /no space left|quota|insufficient storage|storage.?full|file too large|not enough space/i
const DENIED = /access.?denied|permission denied|read-only file|forbidden|unauthorized|access key|signature/i
const DOWN = /dial tcp|connection (refused|reset|closed)|no such host|timeout|unable to start the sftp session/i
const DAMAGED =
  /ciphertext verification failed|invalid data returned|not found in (repository|index)|is damaged|(Load|ReadFull)\(<data\/.*(no such file|does not exist|too short)/i

/** From restic 0.20, one snapshot that is damaged or missing fails a whole command. Captures its short id. */
const UNREADABLE_SNAPSHOT = /failed to load snapshot ([0-9a-f]{8})/
/** restic 0.17.0 has no exit status for it. */
const WRONG_PASSWORD = /wrong password or no key found/

/** The short id of the snapshot that made a command fail, unless the cause was the connection or a permission. */
export const getUnreadableSnapshot = ({ code, message }: Problem): string | undefined =>
  code === 'backup.corrupt' ? UNREADABLE_SNAPSHOT.exec(message)?.[1] : undefined

/** `exitCode` is undefined for a call that was given up or killed. */
export function failureOf(location: string, exitCode: number | undefined, complaints: string[]): Problem {
  const lines = complaints.filter((line) => line.trim())
  const fatal = lines.findLastIndex((line) => /^Fatal: |"exit_error"/.test(line))
  const last = lines.slice(fatal).join('\n') || `restic ended with ${exitCode ?? 'a signal'}`
  const at = `the repository ${location}`
  const matching = (shape: RegExp): string | undefined => [...lines, last].findLast((line) => shape.test(line))
  if (exitCode === 10 || NO_BUCKET.test(last)) return problem(NO_REPOSITORY, `there is no repository at ${location}`)
  if (exitCode === 11) {
    const next = 'Wait for the restic that holds the lock. If there is none, run "restic unlock --remove-all".'
    const holder = /PID \d+ on \S+/.exec(lines.join())?.[0]
    return problem(LOCKED, `${at} is locked${holder ? ` by ${printable(holder)}` : ''}`, next)
  }
  if (exitCode === 12 || WRONG_PASSWORD.test(last))
    return problem('backup.wrong-password', `the password does not open ${at}`, 'Check backup.password in the Host.')
  if (/unknown flag/.test(last))
    return problem(MISSING_RESTIC.code, `restic is too old: ${quote(last)}`, INSTALL_RESTIC)

  const [full, denied, down, damaged] = [FULL, DENIED, DOWN, DAMAGED].map(matching)
  if (full) {
    const next = 'Make room there, or lower backup.keep and run "restic prune".'
    return problem('backup.full', `${at} is full: ${quote(full)}`, next)
  }
  if (denied)
    return problem('backup.denied', `${at} denies access: ${quote(denied)}`, 'Check its permissions, and backup.env.')
  const unreadable = UNREADABLE_SNAPSHOT.test(last) && !DOWN.test(last) ? last : undefined
  if (damaged) return damagedRepository(location, unreadable ?? damaged)
  if (down ?? RETRY.test(last)) return unreachable(location, down ?? last)
  if (unreadable) return damagedRepository(location, unreadable)
  return problem('backup.failed', `restic failed on ${at}: ${quote(last)}`)
}

export const damagedRepository = (location: string, why: string): Problem =>
  problem('backup.corrupt', `the repository ${location} is damaged: ${quote(why)}`, 'Run "restic check --read-data".')
