// Runs restic. Left alone it retries a repository that is down for a quarter of an hour, so every call is watched.
import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import type { Readable, Writable } from 'node:stream'
import { text } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { err, type Result, ResultAsync } from 'neverthrow'
import { errorCode, errorMessage } from '../../agents/shared/errors.ts'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import { redaction } from '../secrets/redact.ts'
import { type AsyncResult, unexpected } from '../util/result.ts'
import { writeBehind } from '../util/write-behind.ts'
import type { Repository } from './backups.ts'
import { failureOf, MISSING_RESTIC, retryDelayOf, unreachable } from './failures.ts'

/** Times, in milliseconds. */
export interface Patience {
  /** A call that has moved no data for this long is checked on, by asking the repository for its configuration. */
  quiet: number
  /** For the answer to that. */
  answer: number
  /** For a call that moves no data, although the repository answers. */
  stall: number
  /** restic doubles its pause after each failure. A call is given up once the pause is this long. */
  pause: number
  /** For another restic's lock. */
  lock: number
}

export const PATIENCE: Patience = { quiet: 5000, answer: 20_000, stall: 60 * 60_000, pause: 3000, lock: 10_000 }

export const INTERRUPTED = problem('run.interrupted', 'interrupted', 'Run again to finish.')

/** Time to remove its lock. */
const GRACE_MS = 2000
const MAX_COMPLAINTS = 50

export interface Restic {
  repository: Repository
  env: NodeJS.ProcessEnv
  patience: Patience
}

interface Streams<T> {
  /** For `READ_INPUT`. What it throws is the call's failure. */
  input?: AsyncIterable<Buffer>
  /** Reads stdout. */
  output(chunks: AsyncIterable<Buffer>): Promise<T>
  /** The call's failure where `output` throws, unless restic failed first. */
  problemOf?(error: unknown): Problem
}

/**
 * The arguments that make `backup` read `input`. With a plain --stdin it would save a stream that our death had cut
 * short. This command fails unless a line on a second descriptor confirms the end.
 */
export const READ_INPUT = ['--stdin-from-command', '--', 'sh', '-c', 'cat <&3 && read -r whole <&4']

/** Runs restic to its end, and gives its output. */
export const ask = (restic: Restic, args: string[]): AsyncResult<{ output: string; complaints: string[] }> =>
  call(restic, args, { output: text })

/** `complaints` are the last lines of stderr. The repository and its secrets go by the environment. */
export function call<T>(
  restic: Restic,
  args: string[],
  streams: Streams<T>,
): AsyncResult<{ output: T; complaints: string[] }> {
  const { password, env } = restic.repository
  const hide = redaction([password, ...Object.values(env)])
  return new ResultAsync(watched(restic, args, streams)).mapErr((why) => ({ ...why, message: hide(why.message) }))
}

async function watched<T>(
  restic: Restic,
  args: string[],
  { input, output, problemOf = unexpected }: Streams<T>,
): Promise<Result<{ output: T; complaints: string[] }, Problem>> {
  const { location, signal } = restic.repository
  if (signal?.aborted) return err(INTERRUPTED)
  const child = spawn('restic', args, {
    env: environmentOf(restic),
    cwd: '/',
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe', 'pipe', 'pipe'],
  })
  const [, stdout, stderr, data, confirmation] = child.stdio as unknown as [
    null,
    Readable,
    Readable,
    Writable,
    Writable,
  ]

  let failure: Problem | undefined
  const giveUp = (why: Problem): void => {
    if (failure) return
    failure = why
    child.kill('SIGINT')
    setTimeout(() => child.kill('SIGKILL'), GRACE_MS).unref()
  }
  const cancel = (): void => giveUp(INTERRUPTED)
  signal?.addEventListener('abort', cancel)
  const ended = new Promise<number | null>((resolve) => {
    child.once('error', (error) => {
      failure = errorCode(error) === 'ENOENT' ? MISSING_RESTIC : problem('backup.failed', error.message)
      resolve(null)
    })
    child.once('exit', resolve)
  })

  const complaints: string[] = []
  const lines = createInterface({ input: stderr }).on('line', (line) => {
    if (complaints.push(line) > MAX_COMPLAINTS) complaints.shift()
    if (retryDelayOf(line) >= restic.patience.pause) giveUp(failureOf(location, undefined, [line]))
  })
  const allSaid = new Promise((resolve) => lines.once('close', resolve))
  const watchdog = startWatchdog(restic, () => complaints.at(-1), giveUp)
  async function* moving(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    for await (const chunk of chunks) yield (watchdog.feed(), chunk)
  }

  async function* source(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    try {
      yield* moving(chunks)
    } catch (error) {
      if (!data.destroyed) giveUp(problem('backup.failed', `nothing was saved: ${errorMessage(error)}`))
      throw error
    }
  }
  // A failure to write only shows that restic has ended, and its exit status says why.
  for (const each of [data, confirmation]) each.on('error', () => undefined)
  if (input) {
    void pipeline(source(input), writeBehind(data)).then(
      () => confirmation.end('\n'),
      () => confirmation.destroy(),
    )
  }
  const read = ResultAsync.fromPromise(output(moving(stdout)), (error) => {
    const why = problemOf(error)
    if (!stdout.readableEnded) giveUp(why)
    return why
  })

  const exitCode = await ended
  for (const each of [data, confirmation]) each.destroy()
  watchdog.stop()
  signal?.removeEventListener('abort', cancel)
  // The ssh or rclone that restic started may hold the pipes open.
  const lingering = setTimeout(() => (lines.close(), stderr.destroy(), exitCode !== 0 && stdout.destroy()), GRACE_MS)
  const cause = failure
  const [result] = await Promise.all([read, allSaid])
  clearTimeout(lingering)
  if (cause) return err(cause)
  if (exitCode !== 0) return err(failureOf(location, exitCode ?? undefined, complaints))
  return result.map((value) => ({ output: value, complaints }))
}

/** Tells a slow call from one whose repository has stopped answering. `feed` says that data has moved. */
function startWatchdog(
  restic: Restic,
  lastComplaint: () => string | undefined,
  giveUp: (why: Problem) => void,
): { feed(): void; stop(): void } {
  const { repository, patience } = restic
  let probe: AbortController | undefined
  let isStopped = false
  let fed = 0
  const silent = (ms: number): Problem =>
    unreachable(repository.location, lastComplaint() ?? `there was no answer within ${ms / 1000} s`)
  const checkOn = async (): Promise<void> => {
    if (probe) return
    const before = fed
    const { signal } = (probe = new AbortController())
    const deadline = setTimeout(() => probe?.abort(), patience.answer)
    const once = { ...restic, repository: { ...repository, signal }, patience: { ...patience, quiet: patience.stall } }
    await ask(once, ['cat', 'config', '--no-lock', '--no-cache'])
    clearTimeout(deadline)
    probe = undefined
    if (isStopped) return
    if (signal.aborted && fed === before) return giveUp(silent(patience.answer))
    clearTimeout(quiet)
    quiet = setTimeout(() => void checkOn(), patience.quiet + patience.answer)
  }
  let quiet = setTimeout(() => void checkOn(), patience.quiet)
  const stall = setTimeout(() => giveUp(silent(patience.stall)), patience.stall)
  return {
    feed() {
      fed++
      if (!isStopped) for (const timer of [quiet, stall]) timer.refresh()
    },
    stop() {
      isStopped = true
      probe?.abort()
      for (const timer of [quiet, stall]) clearTimeout(timer)
    },
  }
}

function environmentOf({ repository, env }: Restic): NodeJS.ProcessEnv {
  // Each of these would win over what the Host says.
  const { RESTIC_PASSWORD_FILE, RESTIC_PASSWORD_COMMAND, RESTIC_REPOSITORY_FILE, ...inherited } = env
  return {
    ...inherited,
    ...repository.plainEnv,
    ...repository.env,
    RESTIC_REPOSITORY: repository.location,
    RESTIC_PASSWORD: repository.password,
    // It would hide the backups of other hosts from a list.
    RESTIC_HOST: undefined,
    TZ: 'UTC',
  }
}
