import { isError } from '../../../reconcilers/model/problem.ts'
import type { ProgressListener } from '../../operations/caller.ts'
import { doctor as diagnose, type DoctorRequest } from '../../operations/doctor/doctor.ts'
import { callerOf } from '../caller.ts'
import { renderDoctor } from '../output/doctor.ts'
import { progress } from '../output/progress.ts'
import { note, oneLine } from '../output/terminal.ts'
import type { Handler } from '../verb.ts'

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP']

/** During the self-test, a first signal lets it clean up, and a second ends the process at once. */
export const doctor: Handler<DoctorRequest> = (paths, options) => {
  const stopping = new AbortController()
  const stopListening = (): void => SIGNALS.forEach((signal) => process.off(signal, interrupt))
  const interrupt = (): void => {
    stopListening()
    stopping.abort()
    note('Clearing up after this step. Interrupt again to leave that to the next self-test.')
  }

  const listener: ProgressListener = {
    ...progress(),
    selfTestStarted: () => SIGNALS.forEach((signal) => process.on(signal, interrupt)),
    selfTestEnded: stopListening,
    selfTestProgress: (text) => note(oneLine(text)),
  }
  const caller = { ...callerOf(options, listener), signal: stopping.signal }
  return diagnose(caller, { ...options, paths }).map(({ json, problems, otherProblems }) => ({
    json,
    text: renderDoctor(json.checks, json.selfTest ?? [], json.bundle),
    problems: options.output === 'json' ? problems : otherProblems,
    exitCode: problems.some(isError) ? 1 : 0,
  }))
}

doctor.blank = { checks: [] }
