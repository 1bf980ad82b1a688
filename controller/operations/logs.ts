import { stripVTControlCharacters } from 'node:util'
import { err, ok, safeTry } from 'neverthrow'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import { didYouMean } from '../../reconcilers/spec/suggest.ts'
import { observeOutside } from '../engine/observe/observe.ts'
import { mustBeReady, openSandbox, redactor } from './registered.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Caller, FullReport } from './caller.ts'
import { escapeControls } from './documents/text.ts'

export interface LogsRequest {
  /** How many of the last lines to read. */
  lines?: number
  /** The port name of the process. The default is `api`. */
  process?: string
}

export interface LogsDocument {
  name: string
  lines: string[]
}

/**
 * Reads an agent's output, without secrets or control codes. With `follow`, the text goes there instead, once a
 * second, until `follow` returns false or the signal aborts.
 */
export const logs = (
  caller: Caller,
  name: string,
  { lines = 200, process: processName = 'api' }: LogsRequest,
  follow?: (text: string) => boolean,
): AsyncResult<FullReport<LogsDocument>> =>
  safeTry<FullReport<LogsDocument>, Problem>(async function* () {
    const sandbox = yield* openSandbox(caller, name)
    const { context, subject, runtime, target } = sandbox
    const redactFirst = yield* redactor(sandbox)
    let redact = redactFirst

    if (target.desired.adopt) {
      return err(
        problem(
          'adopt.supervised',
          `${name} is adopted, so its own supervisor has its output`,
          `See: openshell logs ${name}`,
        ),
      )
    }
    const processes = Object.keys(target.desired.manifest.processes)
    if (!processes.includes(processName)) {
      return err(problem('usage', `${name} has no process "${processName}"`, didYouMean(processName, processes)))
    }
    yield* observeOutside(context, subject, ['phase']).andThen(mustBeReady(name))
    const request = { name: processName, lines }
    const clean = (text: string): string => escapeControls(redactFirst(redact(stripVTControlCharacters(text))))
    let chunk = yield* runtime.guest(name, 'log', request)
    if (!follow) {
      const text = clean(chunk.text).replace(/\n$/, '')
      return ok({ json: { name, lines: text ? text.split('\n') : [] }, problems: [] })
    }
    while (!caller.signal?.aborted && follow(clean(chunk.text))) {
      await context.deps.clock.sleep(1000)
      chunk = yield* runtime.guest(name, 'log', { ...request, from: chunk.next })
      // A secret may have been rotated since the first line.
      if (chunk.text) redact = yield* redactor(sandbox)
    }
    return ok({ json: { name, lines: [] }, problems: [] })
  })
