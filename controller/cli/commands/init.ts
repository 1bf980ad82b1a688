import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { err, ok, type Result, safeTry } from 'neverthrow'
import { builtInAgents, starterAgents } from '../../../agents/catalog/index.ts'
import { modelProviders } from '../../../agents/catalog/services/index.ts'
import { problem, type Problem } from '../../../reconcilers/model/problem.ts'
import { MIN_CONTEXT } from '../../../reconcilers/spec/fields/inference.ts'
import { sandboxName } from '../../../reconcilers/spec/schema.ts'
import { didYouMean } from '../../../reconcilers/spec/suggest.ts'
import { type AsyncResult, tryAsync } from '../../util/result.ts'
import { EMPTY_SPECS, loadSpecs } from '../../sources/specs/load.ts'
import { faultOf, keyVariableOf, needsModel, type Starter, starterSpecs } from '../../sources/specs/starter.ts'
import { writeSpecs } from '../../sources/specs/write.ts'
import { conform } from '../../util/format.ts'
import { shellWord } from '../../util/shell.ts'
import { type Ask, interview } from '../ask.ts'
import type { Globals, Handler } from '../verb.ts'

interface Flags extends Pick<Starter, 'name' | 'runtime'> {
  agent?: string
  provider?: string
  model?: string
  contextLength?: number
}

export const init: Handler<Flags> = ([folder = 'specs'], flags) =>
  safeTry(async function* () {
    yield* checkFlags(flags)
    // So that nobody answers questions for a file that cannot be written.
    const setting = yield* await settingIn(folder, flags)
    const files = Object.keys(starterSpecs({ name: flags.name, agent: '', ...setting })).map((file) =>
      join(folder, file),
    )
    const taken = files.find((file) => existsSync(file))
    if (taken)
      return err(problem('init.exists', `${taken} already exists`, 'Choose another folder, or another --name.'))

    const mayAsk = process.stdin.isTTY && process.stderr.isTTY && flags.output === 'text'
    const answered = mayAsk ? yield* interview((ask) => completed(flags, ask)) : flags
    const starter = { ...(yield* starterOf(answered)), ...setting }
    const fault = faultOf(starter)
    if (fault) return err(problem('usage', fault.message, fault.next))
    yield* tryAsync('init.failed', `could not write to ${folder}`, () => writeSpecs(folder, starterSpecs(starter)))
    return ok({
      json: { files },
      text: `Wrote ${files.join(' and ')}.\n${nextStep(starter)}: sandkeeper reconcile ${shellWord(folder)} --dry-run`,
      problems: starter.inference && !keyVariableOf(starter) ? await obstacles(flags, folder) : [],
    })
  })

/** A Host is for its whole folder, so the specs that are there decide the runtime. */
async function settingIn(
  folder: string,
  { runtime }: Flags,
): Promise<Result<Pick<Starter, 'runtime' | 'hasHost'>, Problem>> {
  const { found, host } = existsSync(folder) ? await loadSpecs([folder]) : EMPTY_SPECS
  if (host.runtime === 'local') return ok({ runtime: 'local', hasHost: true })
  if (runtime !== 'local' || found.length === 0) return ok({ runtime })
  const message = `the specs in ${folder} are for OpenShell, and --runtime local would take them out of isolation`
  return err(problem('init.exists', message, 'Choose another folder.'))
}

const choice =
  (what: string, choices: string[]) =>
  (text: string): Result<string, string> =>
    choices.includes(text) ? ok(text) : err(`There is no ${what} "${text}". ${didYouMean(text, choices)}`)

const [AGENTS, PROVIDERS] = [[...builtInAgents.keys()], Object.keys(modelProviders)]
const READERS = {
  agent: choice('built-in agent', AGENTS),
  provider: choice('provider', PROVIDERS),
  model: (text: string): Result<string, string> =>
    /^[^\s\p{C}]+$/u.test(text) ? ok(text) : err("A model's name is one word, as its provider lists it."),
}

function checkFlags(flags: Flags): Result<void, Problem> {
  if (conform(sandboxName, flags.name).isErr()) return err(problem('usage', `--name must be ${sandboxName.title}`))
  for (const flag of ['agent', 'provider', 'model'] as const) {
    const read = flags[flag] === undefined ? ok() : READERS[flag](flags[flag])
    if (read.isErr()) return err(problem('usage', `--${flag} is not valid`, read.error))
  }
  const { contextLength = MIN_CONTEXT } = flags
  return contextLength < MIN_CONTEXT ? err(problem('usage', `--context-length must be at least ${MIN_CONTEXT}`)) : ok()
}

const namesModel = ({ provider, model, contextLength }: Flags): boolean =>
  (provider ?? model ?? contextLength) !== undefined

/** The local runtime's first agent takes no model. */
const usualAgent = (flags: Flags): string => starterAgents[namesModel(flags) ? 'openshell' : flags.runtime]

/** The flags, with answers for those that are missing. */
function completed(flags: Flags, ask: Ask): AsyncResult<Flags> {
  return safeTry(async function* () {
    const usual = usualAgent(flags)
    const agent =
      flags.agent ?? (yield* ask(`Agent (${AGENTS.join(', ')}) [${usual}]`, (text) => READERS.agent(text || usual)))
    if (!needsModel(agent) && !namesModel(flags)) return ok({ ...flags, agent })

    const maySkip = !namesModel(flags)
    const question = `Model provider (${PROVIDERS.join(', ')})${maySkip ? ', or Enter to fill in another later' : ''}`
    const provider =
      flags.provider ?? (yield* ask(question, (text) => (maySkip && !text ? ok(undefined) : READERS.provider(text))))
    const model = flags.model ?? (provider && (yield* ask('Model', READERS.model)))
    return ok({ ...flags, agent, provider, model })
  })
}

function starterOf(flags: Flags): Result<Starter, Problem> {
  const { name, runtime, agent = usualAgent(flags), provider, model, contextLength } = flags
  if (provider && model) return ok({ name, runtime, agent, inference: { provider, model, contextLength } })
  if (!namesModel(flags)) return ok({ name, runtime, agent })
  const next = `Add ${[!provider && '--provider NAME', !model && '--model NAME'].filter(Boolean).join(' and ')}.`
  return err(problem('usage', 'a model needs both --provider and --model, and there is no terminal to ask on', next))
}

function nextStep(starter: Starter): string {
  if (!starter.inference && needsModel(starter.agent)) return 'Fill in your model, set MODEL_KEY, and run'
  const key = keyVariableOf(starter)
  return key && !process.env[key] ? `Set ${key}, and run` : 'Next'
}

async function obstacles(flags: Flags & Globals, folder: string): Promise<Problem[]> {
  const [{ callerOf }, { modelServerWarnings }] = await Promise.all([
    import('../caller.ts'),
    import('../../operations/doctor/model-servers.ts'),
  ])
  return modelServerWarnings(callerOf(flags), folder, flags.name)
}
