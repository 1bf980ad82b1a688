// The specs that `init` writes.
import { parse, stringify } from 'yaml'
import { builtInAgents } from '../../../agents/catalog/index.ts'
import { modelProviders } from '../../../agents/catalog/services/index.ts'
import { checkSandbox } from '../../../reconcilers/spec/check-sandbox.ts'
import type { SandboxSpec } from '../../../reconcilers/spec/schema.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { header } from './write.ts'

export interface Starter {
  name: string
  runtime: 'openshell' | 'local'
  /** The folder already has a Host for this runtime. */
  hasHost?: boolean
  agent: string
  /** Without it, an agent that needs a model gets an example to fill in. */
  inference?: { provider: string; model: string; contextLength?: number }
}

const EXAMPLE = [
  '    baseUrl: https://models.example.com/v1   # any OpenAI-compatible endpoint',
  '    model: some-model',
  '    apiKey: { fromEnv: MODEL_KEY }           # the sandbox gets only a placeholder',
]

export const needsModel = (agent: string): boolean => builtInAgents.get(agent)?.render !== undefined

/** The variable that the spec reads its model's key from, if its provider takes one. */
export const keyVariableOf = ({ inference }: Starter): string | undefined =>
  inference && modelProviders[inference.provider]?.keyVariable

/** Each file's text, by its name. */
export function starterSpecs(starter: Starter): Record<string, string> {
  const { name, runtime, hasHost, agent } = starter
  const model = modelLines(starter)
  // The local runtime runs the program on PATH.
  const version = runtime === 'local' ? undefined : builtInAgents.get(agent)?.builtIn?.version
  const lines = [
    'spec:',
    `  agent: ${agent}`,
    ...(version ? [`  image: { version: ${version} }   # to upgrade the agent, change this`] : []),
    ...(model.length > 0 ? ['  inference:', ...model] : []),
    '  ports:',
    '    api: auto',
    '  verify:',
    '    chat: true   # a change that leaves the agent mute is rolled back; each costs two messages',
    '  replace: onError   # come back, with all data, from a sandbox in Error',
  ]
  return {
    [`${name}.yaml`]: `${header('Sandbox', name)}${lines.join('\n')}\n`,
    ...(runtime === 'local' &&
      !hasHost && {
        '_host.yaml': `${header('Host', 'this-host')}spec:\n  runtime: local   # no isolation\n`,
      }),
  }
}

/** The first error that `validate` would find in the Sandbox's settings. */
export function faultOf(starter: Starter): Finding | undefined {
  const agent = builtInAgents.get(starter.agent)
  const { spec } = parse(starterSpecs(starter)[`${starter.name}.yaml`] ?? '') as { spec: SandboxSpec }
  const findings = agent ? checkSandbox({ spec, agent, host: { runtime: starter.runtime } }) : []
  return findings.find(({ severity }) => severity !== 'warning')
}

function modelLines(starter: Starter): string[] {
  const { inference, agent, runtime } = starter
  if (!inference) return needsModel(agent) ? EXAMPLE : []
  const key = keyVariableOf(starter)
  const remark = runtime === 'local' ? '' : '   # the sandbox gets only a placeholder'
  const fields = stringify(inference, { lineWidth: 0 }).trimEnd().split('\n')
  return [...fields, ...(key ? [`apiKey: { fromEnv: ${key} }${remark}`] : [])].map((line) => `    ${line}`)
}
