import { execa } from 'execa'
import { err, ok, type Result } from 'neverthrow'
import pLimit from 'p-limit'
import { decodeText } from '../util/text.ts'
import { broken, type Fault, NO_TERMINAL } from './fault.ts'
import { MAX_FILE_BYTES } from './text-file.ts'

export type Run = (
  program: string,
  args: string[],
  place: { cwd: string; env: NodeJS.ProcessEnv },
) => Promise<Result<{ exitCode: number; text: string }, Fault>>

/** gpg-agent fails with many requests at once. */
const AT_ONCE = 4

/** How long a program that has ended may leave its output open, as one does that starts an agent of its own. */
const DRAIN_MS = 1000

/**
 * Runs programs that print secrets, with no terminal. Their stderr is dropped, since it can hold the secret too. At its
 * deadline a program is killed with the processes that it started, and its calls that still wait fail at once.
 */
export function programRunner(timeoutMs: number, signal?: AbortSignal): Run {
  const limit = pLimit(AT_ONCE)
  const hung = new Set<string>()
  return (program, args, place) =>
    limit(() =>
      hung.has(program)
        ? err(broken(`${program} was not run, since it hung on another secret`))
        : outputOf(program, args, { ...place, timeoutMs, signal, onTimeout: () => hung.add(program) }),
    )
}

async function outputOf(
  program: string,
  args: string[],
  {
    cwd,
    env,
    timeoutMs,
    signal,
    onTimeout,
  }: Parameters<Run>[2] & { timeoutMs: number; signal?: AbortSignal; onTimeout(): void },
): ReturnType<Run> {
  const stopped = broken(`${program} was stopped, since the run was interrupted`)
  if (signal?.aborted) return err(stopped)
  const child = execa(program, args, {
    ...{ cwd, env, extendEnv: false, detached: true, reject: false },
    ...({ stdin: 'ignore', stderr: 'ignore', buffer: false } as const),
  })
  let fault: Fault | undefined
  const end = (why: Fault): void => {
    fault ??= why
    try {
      if (child.pid) process.kill(-child.pid, 'SIGKILL')
    } catch {
      // It has just ended by itself.
    }
  }
  const chunks: Buffer[] = []
  let size = 0
  child.stdout?.on('data', (chunk: Buffer) => {
    if ((size += chunk.length) <= MAX_FILE_BYTES) chunks.push(chunk)
    else end(broken(`${program} printed more than 1 MiB`))
  })
  const late = broken(`${program} did not finish within ${timeoutMs / 1000} s`, NO_TERMINAL)
  const deadline = setTimeout(() => (onTimeout(), end(late)), timeoutMs)
  const abort = (): void => end(stopped)
  signal?.addEventListener('abort', abort)
  child.nodeChildProcess.once('exit', () => {
    clearTimeout(deadline)
    setTimeout(() => setImmediate(() => child.stdout?.destroy()), DRAIN_MS).unref()
  })
  const { exitCode, code, signal: killedBy } = await child
  clearTimeout(deadline)
  signal?.removeEventListener('abort', abort)

  if (fault) return err(fault)
  if (exitCode !== undefined) return ok({ exitCode, text: decodeText(Buffer.concat(chunks)) })
  if (code === 'ENOENT') return err({ kind: 'no-program', cause: `${program} is not installed, or not on PATH` })
  return err(broken(killedBy ? `${program} was killed by ${killedBy}` : `${program} could not be started (${code})`))
}
