// On the local runtime no image brings the agent, so this machine must have it, with the parts that the specs use.
import { accessSync, constants, existsSync, readFileSync, realpathSync } from 'node:fs'
import { delimiter, dirname, join, resolve } from 'node:path'
import { Type } from 'typebox'
import { Result } from 'neverthrow'
import { diagnostics } from '../../../agents/catalog/diagnostics.ts'
import type { Diagnostics, Use } from '../../../agents/shared/diagnostics.ts'
import { type Desired, releasedAs, type ResolvedSpec } from '../../../reconcilers/model/desired.ts'
import { problem, warning } from '../../../reconcilers/model/problem.ts'
import { unique } from '../../../reconcilers/model/values.ts'
import { asset } from '../../util/assets.ts'
import { run } from '../../util/run.ts'
import { conform, parseJson } from '../../util/format.ts'
import { type Diagnosis, faulty, fine } from './diagnosis.ts'

/** It finds modules without importing them. */
const SURVEY = `import json, sys
from importlib import metadata, util
print(json.dumps({"version": metadata.version(sys.argv[1]), "missing": [m for m in sys.argv[2:] if not util.find_spec(m)]}))`
const Survey = Type.Object({ version: Type.String(), missing: Type.Array(Type.String()) })

export async function checkLocalAgents(resolvedSpecs: ResolvedSpec[], env: NodeJS.ProcessEnv): Promise<Diagnosis[]> {
  const local = resolvedSpecs
    .map(({ desired }) => desired)
    .filter((each) => each.place.runtime === 'local' && releasedAs(each))
  const agents = unique(local.map(({ agent }) => agent))
  return Promise.all(
    agents.map((agent) =>
      checkAgent(
        agent,
        local.filter((each) => each.agent === agent),
        env,
      ),
    ),
  )
}

async function checkAgent(agent: string, sandboxes: Desired[], env: NodeJS.ProcessEnv): Promise<Diagnosis> {
  const program = sandboxes[0]?.manifest.processes.api?.command[0] ?? ''
  const { python } = diagnostics.get(agent) ?? {}
  const folders = [asset('dist', 'agents', agent), ...(env.PATH ?? '').split(delimiter), dirname(process.execPath)]
  const file = folders.map((folder) => resolve(folder, program)).find((each) => canRun(each).isOk())
  if (file) return python ? checkExtras(file, python, sandboxes.map(useOf)) : fine('agent', `${agent} is ${file}`)
  const extras = unique(python?.extras.map(({ name }) => name) ?? []).sort()
  const next = python
    ? `Run: pipx install '${python.distribution}[${extras.join()}]'`
    : `Install it, and see: ${program} --version`
  return faulty('agent', problem('', `${program} is not on PATH, and the local runtime runs it from there`, next))
}

const canRun = Result.fromThrowable((file: string) => accessSync(file, constants.X_OK))

const useOf = ({ ports, credentials, config }: Desired): Use => ({
  ports: Object.keys(ports),
  credentials: credentials.map(({ variable }) => variable),
  config: Object.fromEntries(config.map(({ path, value }) => [path.join('.'), value])),
})

/** A virtual environment keeps its Python beside its programs. Any other names it in the program's first line. */
const interpreterOf = Result.fromThrowable((file: string): string | undefined => {
  const beside = join(dirname(realpathSync(file)), 'python3')
  return /^#!(\/\S*python[\d.]*)\s/.exec(readFileSync(file, 'latin1'))?.[1] ?? (existsSync(beside) ? beside : undefined)
})

async function checkExtras(
  file: string,
  { distribution, extras }: NonNullable<Diagnostics['python']>,
  uses: Use[],
): Promise<Diagnosis> {
  const needed = extras.filter(({ isNeeded }) => uses.some(isNeeded))
  const namesOf = (some: typeof extras): string =>
    unique(some.map(({ name }) => name))
      .sort()
      .join()
  const python = interpreterOf(file).unwrapOr(undefined)
  const ran = python
    ? await run(python, ['-c', SURVEY, distribution, ...extras.map(({ module }) => module)])
    : undefined
  const survey = parseJson(ran?.unwrapOr(undefined)?.stdout ?? '').andThen((data) => conform(Survey, data))
  if (survey.isErr()) {
    const next = `With the pip that installed it, run: pip install '${distribution}[${namesOf(needed)}]'`
    return faulty('agent', warning('', `cannot tell which extras ${file} has, since its Python was not found`, next))
  }

  const { version, missing } = survey.value
  const absent = extras.filter(({ module }) => missing.includes(module))
  const lacking = absent.filter((extra) => needed.includes(extra))
  const found = `${file} is ${distribution} ${version}`
  if (lacking.length === 0)
    return fine(
      'agent',
      `${found}${absent.length > 0 ? `; no spec needs the extras that it lacks: ${namesOf(absent)}` : ''}`,
    )
  const parts = lacking.map(({ name, module, purpose }) => `${name} (${module}, for ${purpose})`)
  const next = `Run: ${python} -m pip install '${distribution}[${namesOf(lacking)}]==${version}'`
  return faulty('agent', problem('', `${found}, without these extras: ${parts.join(', ')}`, next))
}
