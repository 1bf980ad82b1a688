import { existsSync } from 'node:fs'
import { platform } from 'node:os'
import { err, errAsync, ok, safeTry } from 'neverthrow'
import type { ResolvedSpec } from '../../../reconcilers/model/desired.ts'
import { isError, problem, type Problem } from '../../../reconcilers/model/problem.ts'
import type { AsyncResult } from '../../util/result.ts'
import { checkBackups } from './backups.ts'
import { checkLeftovers, checkRuntime, gatewaysInUse } from './checks.ts'
import { type Diagnosis, faulty } from './diagnosis.ts'
import { checkSecrets } from './secrets.ts'
import { checkNode, checkProgram, checkState } from './machine.ts'
import type { Finding, Outcome } from './self-test/run.ts'
import { openContext } from '../../engine/context.ts'
import { EMPTY_SPECS, type Specs } from '../../sources/specs/load.ts'
import { resolveSpecs } from '../../engine/resolve.ts'
import type { Dependencies } from '../../engine/dependencies.ts'
import { type SourceRequest, specSource } from '../../sources/spec-source.ts'
import { mayWriteBundle, writeBundle } from './bundle/write.ts'
import { notRun, runSelfTest } from './self-test/gateways.ts'
import type { Caller, FullReport } from '../caller.ts'
import { sentenceOf } from '../documents/problems.ts'

export interface DoctorRequest extends SourceRequest {
  selfTest?: boolean
  image?: string
  bundle?: string
}

export interface DoctorDocument {
  checks: Diagnosis[]
  selfTest?: Finding[]
  /** The path of the bundle that was written. */
  bundle?: string
}

export interface DoctorReport extends FullReport<DoctorDocument> {
  /** Those of `problems` that repeat no check and no finding. */
  otherProblems: Problem[]
}

/** With specs, it checks what they need; without, what a first sandbox would. Only the self-test changes anything. */
export const doctor = (caller: Caller, options: DoctorRequest): AsyncResult<DoctorReport> =>
  safeTry<DoctorReport, Problem>(async function* () {
    const { paths: args = [] } = options
    if (options.image !== undefined && !options.selfTest) return err(problem('usage', '--image needs --self-test'))
    if (options.image === '') return err(problem('usage', '--image needs the name of an image'))
    if (options.bundle !== undefined) yield* mayWriteBundle(options.bundle)
    const deps = caller.newDeps()
    const checks = [
      checkNode(),
      ...(platform() === 'linux' ? [checkProgram('flock', 'locks', 'util-linux')] : []),
      await checkState(deps),
    ]
    if (options.git) checks.push(checkProgram('git', 'pulls', 'git'))
    if (options.allowedSigners) checks.push(checkProgram('ssh-keygen', 'signatures', 'openssh-client'))

    const hasSpecs = args.length > 0 || options.git !== undefined || existsSync('specs')
    const specs = hasSpecs ? await (yield* specSource(caller, options, { writes: false })).load() : EMPTY_SPECS
    const [fault] = [...specs.sourceProblems, ...specs.problems].filter(isError)
    if (fault) checks.push(specsCheck(fault, args))
    const made = await openContext(deps, { writes: false }).andThen((context) =>
      resolveSpecs(context, fault ? EMPTY_SPECS : specs, caller.env),
    )
    const resolvedSpecs = made.unwrapOr(undefined)?.resolvedSpecs ?? []
    if (!fault && made.isOk()) checks.push(...(await checkSecrets(specs, made.value.reader)))
    checks.push(...(await checkRuntime(deps, specs, resolvedSpecs, caller.env)))
    checks.push(...(await checkBackups(deps, made.unwrapOr(undefined))))
    if (!options.selfTest) checks.push(...(await checkLeftovers(deps)))

    const tested = options.selfTest
      ? await (
          fault ? errAsync(notRun('the specs are invalid')) : test(caller, deps, specs, resolvedSpecs, options.image)
        ).match(
          (outcome) => outcome,
          (why): Outcome => ({ findings: [], problems: [why] }),
        )
      : undefined
    const findings = tested?.findings ?? []
    const others = [...(tested?.problems ?? [])]

    const { bundle } = options
    const found = { deps, checks, selfTest: tested, resolvedSpecs, secrets: made.unwrapOr(undefined)?.secrets }
    const written =
      bundle === undefined ? undefined : await writeBundle(caller, bundle, found, hasSpecs ? options : undefined)
    if (written?.isErr()) others.push(written.error)
    const file = written?.unwrapOr(undefined)

    const shown = [
      ...checks.map(({ check, ...rest }) => ({ ...rest, code: `doctor.${check}` })),
      ...findings.map(({ assumption, ...rest }) => ({ ...rest, code: `self-test.${assumption}` })),
    ].flatMap(({ code, status, message, next }) =>
      status === 'ok' || status === 'skipped' ? [] : [{ severity: status, code, message, next }],
    )
    return ok({
      json: { checks, selfTest: tested?.findings, bundle: file },
      problems: [...shown, ...others],
      otherProblems: others,
    })
  })

const specsCheck = (fault: Problem, args: string[]): Diagnosis =>
  faulty('specs', { ...fault, message: sentenceOf(fault), next: `See: sandkeeper validate ${args.join(' ')}`.trim() })

function test(
  caller: Caller,
  deps: Dependencies,
  specs: Specs,
  resolvedSpecs: ResolvedSpec[],
  image: string | undefined,
): AsyncResult<Outcome> {
  if (specs.host.runtime === 'local')
    return errAsync(
      notRun('this Host has the local runtime', 'It tests an OpenShell gateway; run it where one is used.'),
    )
  return gatewaysInUse(deps, specs, resolvedSpecs)
    .orElse(() => ok([]))
    .andThen((locations) => runSelfTest(caller, deps, locations, { image, imageRegistry: specs.host.imageRegistry }))
}
