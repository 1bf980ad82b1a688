import { once } from 'node:events'
import { basename } from 'node:path'
import { PassThrough, type Readable } from 'node:stream'
import { execa, type Options } from 'execa'
import { err, ok, ResultAsync } from 'neverthrow'
import { problem } from '../../reconcilers/model/problem.ts'
import { type AsyncResult, tryAsync } from './result.ts'
import { freeSpentBuffers } from './spent-buffers.ts'

export interface RunOptions {
  timeoutMs?: number
  input?: string
  /** The whole environment. Left out, ours is inherited. */
  env?: NodeJS.ProcessEnv
  /** Left out, the root: our own may be deleted while a watcher runs. */
  cwd?: string
  /** A descriptor for stdout and stderr, for a program that leaves a child running. It also gets its own session. */
  detachTo?: number
}

export interface Finished {
  exitCode: number
  stdout: string
  stderr: string
}

const MAX_OUTPUT_BYTES = 64 << 20

/** Runs a program to its end. Only a failure to run, or a missed deadline, is an error. No message holds arguments. */
export function run(file: string, args: string[], options: RunOptions = {}): AsyncResult<Finished> {
  const { timeoutMs = 30_000, input, env, cwd = '/', detachTo } = options
  const output = (detachTo ?? 'pipe') as 'pipe'
  const child = execa(file, args, {
    ...(input === undefined ? { stdin: 'ignore' } : { input }),
    stdout: output,
    stderr: output,
    env,
    extendEnv: !env,
    cwd,
    // Its own session also keeps the terminal's Ctrl-C from cutting a step short.
    detached: true,
    timeout: timeoutMs,
    killSignal: 'SIGKILL',
    maxBuffer: MAX_OUTPUT_BYTES,
    reject: false,
  })
  // A grandchild that holds the pipes open must not hold us too.
  child.nodeChildProcess.once('exit', () =>
    setTimeout(() => [child.stdout, child.stderr].forEach((s) => s?.destroy()), 5000).unref(),
  )

  return ResultAsync.fromSafePromise(child).andThen(
    ({ exitCode, code, signal, timedOut, stdout = '', stderr = '' }) => {
      if (timedOut) return err(problem('program.timeout', `${file} did not finish within ${timeoutMs / 1000} s`))
      if (exitCode !== undefined) return ok({ exitCode, stdout, stderr })
      if (code === 'ENOENT') return err(problem('program.missing', `${file} is not installed, or not on PATH`))
      return err(problem('program.failed', `${file} ended abnormally (${signal ?? code ?? 'too much output'})`))
    },
  )
}

/** Starts a program that outlives us, in a session of its own and with none of our streams. */
export function leaveRunning(file: string, args: string[], env: NodeJS.ProcessEnv): AsyncResult<void> {
  return tryAsync('program.failed', `could not start ${file}`, async () => {
    const child = execa(file, args, { env, extendEnv: false, cwd: '/', detached: true, stdio: 'ignore', reject: false })
    await once(child.nodeChildProcess, 'spawn')
    child.nodeChildProcess.unref()
  })
}

/**
 * A program's output, however large. It throws if the program fails, or says nothing for ten minutes. Ending the
 * iteration kills the program, even while a read waits.
 */
export function stream(file: string, args: string[], options: RunOptions): AsyncIterable<Buffer> {
  const ended = new AbortController()
  const chunks = outputOf(file, args, options, ended.signal)
  const iterator = { next: () => chunks.next(), return: () => (ended.abort(), chunks.return()) }
  return { [Symbol.asyncIterator]: () => iterator }
}

async function* outputOf(
  file: string,
  args: string[],
  { input, env }: RunOptions,
  signal: AbortSignal,
): AsyncGenerator<Buffer, void> {
  const stdin = input === undefined ? { stdin: 'ignore' as const } : { input }
  const child = execa(file, args, {
    ...stdin,
    cwd: '/',
    env,
    extendEnv: false,
    detached: true,
    buffer: { stdout: false },
    reject: false,
  })
  // execa would otherwise let output flow away while the reader is busy.
  const output = child.stdout.pipe(new PassThrough({ signal }))
  const silence = setTimeout(() => child.kill('SIGKILL'), 10 * 60_000)
  try {
    for await (const chunk of output) {
      silence.refresh()
      freeSpentBuffers(chunk as Buffer)
      yield chunk as Buffer
    }
    const { failed, exitCode, signal: killedBy } = await child
    if (failed)
      throw new Error(`${basename(file)} ended with ${killedBy ?? `exit status ${exitCode}`} while it sent files`)
  } finally {
    clearTimeout(silence)
    child.kill('SIGKILL')
    child.stdout.destroy()
  }
}

/** Hands the terminal to a program, with no deadline, and gives its exit status. */
export function runInteractive(
  file: string,
  args: string[],
  { stdin, ...options }: Pick<Options, 'env' | 'cwd'> & { stdin: 'inherit' | 'ignore' | Readable },
): AsyncResult<number> {
  const input = typeof stdin === 'string' ? { stdin } : { input: stdin }
  const child = execa(file, args, {
    ...options,
    ...input,
    extendEnv: false,
    stdout: 'inherit',
    stderr: 'inherit',
    reject: false,
  })
  return ResultAsync.fromSafePromise(child).andThen(({ exitCode, signal, code }) => {
    if (exitCode !== undefined || signal) return ok(exitCode ?? 1)
    return err(problem('program.missing', `could not run "${file}" (${code})`))
  })
}
