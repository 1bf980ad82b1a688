// Handles failed writes to stdout and stderr.
import { fstatSync, writeFileSync } from 'node:fs'
import { errorCode, errorMessage } from '../../../agents/shared/errors.ts'

const failures = new Map<NodeJS.WriteStream, unknown>()

/** The error of a write is emitted a tick later, and an exit may come before that. */
const failureOf = (stream: NodeJS.WriteStream): unknown => failures.get(stream) ?? stream.errored

export const stdoutIsOpen = (): boolean => !failureOf(process.stdout)

/** No failed write ends an apply half-way. It makes the exit status 1, unless the reader has gone, as in `| head`. */
export function guardOutput(): void {
  const streams = [process.stdout, process.stderr]
  for (const stream of streams) stream.on('error', (error) => failures.set(stream, failures.get(stream) ?? error))
  // Node's own stream drops the rest of a write that a filling disk takes only in part.
  if (fstatSync(1).isFile()) process.stdout._write = writeWhole
  process.on('exit', () => {
    const lost = streams.map(failureOf).find((error) => error && errorCode(error) !== 'EPIPE')
    if (!lost) return
    process.exitCode = 1
    process.stderr.write(`error: could not write the output: ${errorMessage(lost)}\n`)
  })
}

function writeWhole(chunk: Buffer, _encoding: string, done: (error?: Error) => void): void {
  try {
    writeFileSync(1, chunk)
  } catch (error) {
    return done(error as Error)
  }
  done()
}
