import { err, ok, safeTry } from 'neverthrow'
import { isError, type Problem } from '../../reconcilers/model/problem.ts'
import { noSpecs, type SourceRequest, specSource } from '../sources/spec-source.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Caller, Report } from './caller.ts'

export interface ValidateDocument {
  sandboxes: { name: string }[]
}

/** Checks the specs of every host. It needs no gateway and no secret, and writes nothing. */
export function validate(
  caller: Pick<Caller, 'stateDir' | 'env'>,
  request: SourceRequest,
): AsyncResult<Report<ValidateDocument>> {
  return safeTry<Report<ValidateDocument>, Problem>(async function* () {
    const source = yield* specSource(caller, request, { writes: false, everyHost: true })
    const { found, sandboxes, sourceProblems, problems: own } = await source.load()
    const problems = [...sourceProblems, ...own]
    if (problems.some(isError)) return ok({ problems })
    if (found.length === 0) return err(noSpecs(source.label))
    return ok({ json: { sandboxes: sandboxes.map(({ name }) => ({ name })) }, problems })
  })
}
