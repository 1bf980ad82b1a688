import { once } from 'node:events'
import type { Readable } from 'node:stream'
import { err, ok, safeTry } from 'neverthrow'
import { problem } from '../../../reconcilers/model/problem.ts'
import { note } from '../output/terminal.ts'
import { observeReady, openSandbox } from '../../operations/registered.ts'
import { callerOf } from '../caller.ts'
import type { Handler } from '../verb.ts'

const INPUT_WAIT_MS = 1000

export const exec: Handler<{ stdin?: boolean }> = ([name = '', ...command], options) =>
  safeTry(async function* () {
    if (options.output !== 'text')
      return err(problem('usage', 'exec passes on the output of its command, and has no -o json'))
    const sandbox = yield* openSandbox(callerOf(options), name)
    const { capabilities } = yield* observeReady(sandbox)
    const stdin = options.stdin || process.stdin.isTTY || !capabilities.isolates ? 'inherit' : await pipedInput()
    return ok({ exitCode: yield* sandbox.runtime.exec(name, command.length > 0 ? command : ['bash'], stdin) })
  })

/** OpenShell reads stdin to its end before it runs anything, so a pipe that stays open and silent would hang it. */
async function pipedInput(): Promise<Readable | 'ignore'> {
  const spoke = await once(process.stdin, 'readable', { signal: AbortSignal.timeout(INPUT_WAIT_MS) }).catch(() => false)
  if (spoke && process.stdin.readableLength > 0) return process.stdin
  if (!spoke) note('Nothing came on stdin, so the command runs without it. To wait for input, add --stdin.')
  process.stdin.destroy()
  return 'ignore'
}
