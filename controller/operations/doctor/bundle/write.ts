// The file for a bug report. Each part is what a command would print, and one that fails holds up no other.
import { lstatSync, readFileSync, statSync } from 'node:fs'
import { arch, platform, release } from 'node:os'
import { dirname, resolve } from 'node:path'
import { safeTry } from 'neverthrow'
import pLimit from 'p-limit'
import { diagnostics } from '../../../../agents/catalog/diagnostics.ts'
import { errorMessage } from '../../../../agents/shared/errors.ts'
import manifest from '../../../../package.json' with { type: 'json' }
import { problem, type Problem } from '../../../../reconcilers/model/problem.ts'
import { describeLocation, type Records } from '../../../../reconcilers/model/record.ts'
import type { ResolvedSpec } from '../../../../reconcilers/model/desired.ts'
import { type AsyncResult, tryAsync } from '../../../util/result.ts'
import { outlineOf } from './log-outline.ts'
import { scrubbed, secretsWithinReach } from './scrub.ts'
import type { Diagnosis } from '../diagnosis.ts'
import type { Outcome } from '../self-test/run.ts'
import { locationsInUse } from '../../../engine/locations.ts'
import type { SecretValues } from '../../../engine/context.ts'
import { writeAtomically } from '../../../state/disk.ts'
import type { Dependencies } from '../../../engine/dependencies.ts'
import type { SourceRequest } from '../../../sources/spec-source.ts'
import type { Caller, Report } from '../../caller.ts'
import { problemAsJson } from '../../documents/problems.ts'
import { jsonText } from '../../documents/text.ts'
import type { Change } from '../../../../reconcilers/model/step.ts'
import { events } from '../../events.ts'
import { logs } from '../../logs.ts'
import { plan as planSpecs } from '../../reconcile.ts'
import { status, type Status } from '../../status.ts'

const HEAD = { kind: 'sandkeeper-bundle', version: 1 }
const LINES = 200
/** A fault in a spec may quote it, and what it quotes may be a secret that we never read. */
const WITHHELD = 'withheld, since it may quote a spec'

interface Found {
  deps: Dependencies
  checks: Diagnosis[]
  selfTest?: Outcome
  resolvedSpecs: ResolvedSpec[]
  secrets?: SecretValues
}

/** It replaces nothing but an earlier bundle. */
export function mayWriteBundle(file: string): AsyncResult<void> {
  const check = (): void => {
    if (!statSync(dirname(resolve(file))).isDirectory()) throw new Error('its folder is a file')
    const old = lstatSync(resolve(file), { throwIfNoEntry: false })
    if (old && !(old.isFile() && readFileSync(file, 'latin1').startsWith(`{\n  "kind": "${HEAD.kind}"`)))
      throw new Error('it exists, and is not a bundle')
  }
  return tryAsync(
    'bundle.unwritable',
    `cannot write the bundle to "${file}"`,
    check,
    'Name a new file in a folder that exists.',
  )
}

/** Returns the file's absolute path. `specs` is left out where there are no specs. */
export function writeBundle(
  caller: Caller,
  file: string,
  found: Found,
  specs: SourceRequest | undefined,
): AsyncResult<string> {
  const { deps, checks, selfTest, secrets } = found
  return safeTry(async function* () {
    const state = await part(() => status(caller, {}))
    const plan = specs && (await part(() => planSpecs(caller, specs)))
    const history = await part(() => events(caller, { lines: LINES }))
    const content = {
      ...HEAD,
      time: new Date().toISOString(),
      versions: await versionsOf(found),
      checks: checks.map((each) => (each.check === 'specs' ? { ...each, message: WITHHELD } : each)),
      selfTest: selfTest && { findings: selfTest.findings, problems: selfTest.problems.map(shown) },
      status: { ...state, failures: state.failures?.map((each) => (each.sandbox ? each : withheld(each))) },
      events: {
        ...history,
        events: history.events?.map((each) =>
          each.kind === 'sync.failed' && !each.sandbox ? withheld(each) : withoutValues(each),
        ),
      },
      plan: plan && { ...plan, steps: plan.steps?.map(withoutValues) },
      logs: await logsOf(state.sandboxes ?? [], caller),
    }
    const known = [...(secrets?.values() ?? []), ...(await secretsWithinReach(deps, caller.env))]
    yield* mayWriteBundle(file)
    return tryAsync('bundle.unwritable', `could not write the bundle to "${file}"`, () => {
      writeAtomically(resolve(file), `${jsonText({ ...(scrubbed(content, known) as object), ...HEAD })}\n`)
      return resolve(file)
    })
  })
}

/** For a fault in the specs, whose message can quote them. */
const withheld = <T>(fault: T): T => ({ ...fault, message: WITHHELD, next: undefined })

/** Before and after are the spec's values, such as a variable's or a prompt's. */
const withoutValues = <T extends { changes?: Change[] }>(step: T): T => ({
  ...step,
  changes: step.changes?.map(({ what }) => ({ what })),
})

const shown = (why: Problem): object => problemAsJson(why.at || /^(spec|source)\./.test(why.code) ? withheld(why) : why)

async function part<T>(command: () => AsyncResult<Report<T>>): Promise<Partial<T> & { problems: object[] }> {
  const failed = (why: Problem): Report<T> => ({ problems: [why] })
  const { json, problems } = await (async () => command().match((report): Report<T> => report, failed))().catch(
    (error) => failed(problem('internal', errorMessage(error))),
  )
  return { ...(json as Partial<T>), problems: problems.map(shown) }
}

async function versionsOf({ deps, checks, resolvedSpecs }: Found): Promise<object> {
  const records = await deps.store.registry.read().unwrapOr<Records>(new Map())
  const locations = locationsInUse(records, resolvedSpecs).map(async (place) => ({
    place: describeLocation(place),
    ...(await deps.runtime(place).capabilities().unwrapOr({})),
  }))
  return {
    sandkeeper: manifest.version,
    node: process.versions.node,
    system: `${platform()} ${release()} ${arch()}`,
    openshell: checks.find(({ check }) => check === 'openshell')?.message,
    locations: await Promise.all(locations),
    images: Object.fromEntries([...records].map(([name, { sandbox }]) => [name, sandbox?.image])),
  }
}

function logsOf(sandboxes: Status[], caller: Caller): Promise<object[]> {
  const processes = sandboxes.flatMap(({ name, agent, ports }) =>
    Object.keys(ports).map((process) => ({ name, agent, process })),
  )
  return pLimit(4).map(processes, async ({ name, agent, process }) => {
    const { lines = [], problems } = await part(() => logs(caller, name, { process, lines: LINES }))
    return { sandbox: name, process, lines: outlineOf(lines, diagnostics.get(agent)?.modules ?? []), problems }
  })
}
