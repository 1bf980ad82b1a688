import { type Logger, pino } from 'pino'
import type { Plan } from '../../../reconcilers/planner/pipeline.ts'
import { isError, type Problem } from '../../../reconcilers/model/problem.ts'
import { titleOf } from '../../../reconcilers/steps/rules.ts'
import type { Reporter } from '../../engine/context.ts'
import type { Metrics } from '../../web/metrics.ts'
import { sentenceOf } from '../../operations/documents/problems.ts'
import { jsonText, note, oneLine } from './terminal.ts'

/** The watcher's log, on stderr: a line of JSON or of text for each entry. */
export function createLog(format: string): Logger {
  const write = (line: string): void => {
    const entry = JSON.parse(line) as Record<string, string | undefined>
    const { time, level = '', sandbox, msg = '', reason } = entry
    const text = `${time} ${level.padEnd(5)} ${sandbox ? `${sandbox}: ` : ''}${msg}${reason ? ` (${reason})` : ''}`
    note(format === 'json' ? jsonText(entry, 0) : oneLine(text))
  }
  return pino(
    { base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    { write },
  )
}

export function logProblem(log: Logger, problem: Problem): void {
  log[isError(problem) ? 'error' : 'warn']({ sandbox: problem.sandbox, code: problem.code }, sentenceOf(problem))
}

export function reporterFor(log: Logger, counts: Metrics): Reporter {
  return {
    rolloutChanged: (message) => log.info({ kind: 'rollout' }, message),
    stepEnded: (sandbox, { step, failed, rollback, notes }, why) => {
      counts.countStep(sandbox, step.kind, failed)
      const fields = {
        sandbox,
        kind: step.kind,
        reason: step.reason,
        ...(rollback && { rollback }),
        ...(notes.length > 0 && { notes }),
      }
      if (why) log.error({ ...fields, code: why.code }, `could not ${titleOf(step)}`)
      else log.info(fields, titleOf(step))
    },
  }
}

export function logOutcome(log: Logger, sandbox: string | undefined, problems: Problem[], drift?: Plan): void {
  for (const each of problems) logProblem(log, each)
  for (const step of drift?.steps ?? [])
    log.warn({ sandbox, kind: step.kind, reason: step.reason }, `drift: would ${titleOf(step)}`)
  if (problems.length === 0 && !drift?.steps.length)
    log.info(
      { sandbox },
      sandbox ? (drift?.deferred ? 'waits for its turn in the rollout' : 'matches its spec') : 'the specs are valid',
    )
}
