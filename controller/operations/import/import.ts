import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { err, ok, safeTry } from 'neverthrow'
import { stringify } from 'yaml'
import { isError, type Problem, problem } from '../../../reconcilers/model/problem.ts'
import { mapValues } from '../../../reconcilers/model/values.ts'
import { type AsyncResult, tryAsync } from '../../util/result.ts'
import { chooseCandidates, type Scope } from './choose.ts'
import { describeSandbox, type Description } from './describe.ts'
import type { Candidate } from './examine.ts'
import { reimport } from './reimport.ts'
import { openContext } from '../../engine/context.ts'
import { EMPTY_SPECS, loadSpecs, type Specs } from '../../sources/specs/load.ts'
import { header, writeSpecs } from '../../sources/specs/write.ts'
import { writeAtomically } from '../../state/disk.ts'
import type { Caller, Report } from '../caller.ts'

export interface ImportRequest extends Scope {
  /** Where the specs are written. The default is `specs`. */
  folder?: string
  host?: string
  dryRun?: boolean
}

export interface ImportDocument {
  sandboxes: {
    name: string
    agent: string
    gateway: string
    workspace: string
    ports: Record<string, number>
    running: boolean
    adopt: boolean
    /** Absent if the sandbox has a spec already. */
    file?: string
  }[]
}

/** Writes specs for sandboxes that already run, and changes nothing in them. `dryRun` only lists them. */
export const importSandboxes = (
  caller: Caller,
  { folder = 'specs', ...options }: ImportRequest,
): AsyncResult<Report<ImportDocument>> =>
  safeTry<Report<ImportDocument>, Problem>(async function* () {
    const load = (): Promise<Specs> =>
      existsSync(folder) ? loadSpecs([folder], options) : Promise.resolve(EMPTY_SPECS)
    const specs = await load()
    if (specs.problems.some(isError)) return ok({ problems: specs.problems })
    if (specs.host.runtime === 'local') {
      return err(problem('import.local', `the Host in ${folder} uses the local runtime`, 'Import into another folder.'))
    }
    const context = yield* openContext(caller.newDeps(), { writes: !options.dryRun })
    const { winners, problems } = yield* chooseCandidates(context, specs, folder, options, caller.env)
    const declared = new Set(specs.sandboxes.map(({ name }) => name))
    const fileOf = ({ name }: Candidate): string | undefined =>
      declared.has(name) ? undefined : join(folder, `${name}.yaml`)
    if (!options.dryRun) {
      const several = specs.found.filter(({ document }) => document.kind === 'Host').length > 1
      for (const each of winners.filter(fileOf))
        yield* writeSpec(folder, each.name, await describeSandbox(context.deps, each, specs, several))
      problems.push(
        ...(yield* reimport(
          context,
          await load(),
          winners.filter(({ ours }) => ours),
          caller.env,
        )),
      )
    }
    const failed = new Set(problems.filter(isError).map(({ sandbox }) => sandbox))
    const sandboxes = winners
      .filter(({ name }) => !failed.has(name))
      .map((each) => ({
        name: each.name,
        agent: each.agent,
        gateway: each.place.gateway,
        workspace: each.place.workspace,
        ports: mapValues(each.ports, ({ port }) => port),
        running: each.running,
        adopt: !each.ours,
        file: fileOf(each),
      }))
    return ok({ json: { sandboxes }, problems })
  })

function writeSpec(folder: string, name: string, { spec, comment, files }: Description): AsyncResult<void> {
  return tryAsync('import.failed', `could not write the spec of ${name}`, () => {
    for (const [file, value] of Object.entries(files)) writeAtomically(file, value)
    writeSpecs(folder, { [`${name}.yaml`]: `${header('Sandbox', name)}# ${comment}\n${stringify({ spec })}` })
  })
}
