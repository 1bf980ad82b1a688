import { err, ok, ResultAsync, safeTry } from 'neverthrow'
import { problem, type Problem } from '../../../../reconcilers/model/problem.ts'
import type { Location } from '../../../../reconcilers/model/record.ts'
import type { AsyncResult } from '../../../util/result.ts'
import { type Outcome, selfTest, type SelfTestOptions } from './run.ts'
import type { Dependencies } from '../../../engine/dependencies.ts'
import type { Caller } from '../../caller.ts'

/** Tests each gateway that answers. After an abort it still removes what it created. */
export function runSelfTest(
  { progress, signal }: Caller,
  deps: Dependencies,
  locations: Location[],
  images: Pick<SelfTestOptions, 'image' | 'imageRegistry'>,
): AsyncResult<Outcome> {
  const tested = safeTry(async function* () {
    const answering: Location[] = []
    for (const place of locations) {
      const runtime = deps.runtime(place)
      if ((await runtime.capabilities().andThen(() => runtime.list())).isOk()) answering.push(place)
    }
    if (answering.length === 0) return err(notRun('no gateway can be used'))

    progress.selfTestStarted?.()
    const { findings, problems } = yield* selfTest(deps, answering, {
      ...images,
      signal,
      tell: progress.selfTestProgress,
    })
    if (signal?.aborted) problems.push(problem('self-test.interrupted', 'the self-test was interrupted'))
    return ok({ findings, problems })
  })
  return new ResultAsync((async () => tested)().finally(progress.selfTestEnded))
}

/** The problem that says why the self-test was not started. */
export const notRun = (why: string, next = 'Mend what doctor names, and run it again.'): Problem =>
  problem('self-test.not-run', `the self-test did not run: ${why}`, next)
