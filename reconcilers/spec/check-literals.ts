import type { Manifest } from '../../agents/shared/manifest.ts'
import type { Finding } from './valid-spec.ts'
import { secretsIn, textsIn } from './references.ts'
import type { SandboxSpec } from './schema.ts'

/** Well-known keys and tokens, by their prefixes and lengths. */
export const TOKEN_SHAPES =
  /\b(sk-[\w-]{20,}|xox[abpr]-[\w-]{10,}|xapp-[\w-]{10,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|nvapi-[\w-]{20,}|hf_[A-Za-z]{30,}|AKIA[A-Z0-9]{16}|AIza[\w-]{35}|\d{8,10}:AA[\w-]{30,})/
export const URL_PASSWORD = /(?<=:\/\/[^\s/:@]{0,128}:)[^\s/@]{1,256}(?=@)/
const SECRET_NAME = /(^|[_-])(token|secret|password|passwd|api[_-]?key)$/i
export const USE_A_REFERENCE = 'Write { fromEnv: NAME } or { fromFile: PATH }, and replace the secret if it was shared.'

const REFERENCE_KEYS = ['fromEnv', 'fromFile', 'fromSops', 'fromCommand', 'key']

const VARIABLE = /\$\{[^{}]*\}|\{\{\w+\}\}/g

/** Secrets in fields that also take plain text. A message never repeats the value. */
export function* checkLiterals(spec: SandboxSpec): Generator<Finding> {
  const { env, inference, mcpServers, agentConfig, channels, image, checks, openshell } = spec
  const references = secretsIn(spec).flatMap(({ path }) => REFERENCE_KEYS.map((key) => [...path, key]))
  for (const [path, text] of textsIn({ env, inference, mcpServers, agentConfig, channels, image })) {
    const key = path.at(-1) ?? ''
    if (references.some((each) => each.every((step, index) => step === path[index]))) continue
    const next =
      path[0] === 'agentConfig' ? 'Put the secret under env or credentials, and write "${NAME}" here.' : USE_A_REFERENCE
    const authorization = path.at(-2) === 'headers' && /^(proxy-)?authorization$/i.test(key)
    if (!text.includes('${') && (hasShape(text) || authorization)) yield literal(path, next)
    else yield* suspect(path, text, next)
  }
  for (const [path, text] of textsIn({ checks })) {
    yield* suspect(path, text, 'Put the secret under env or credentials, and let the command read that variable.')
  }
  for (const [path, text] of textsIn({ openshell: { driverConfig: openshell?.driverConfig } })) {
    yield* suspect(
      path,
      text,
      'Plans show driverConfig. Put the secret under env or credentials, and replace it if it was shared.',
    )
  }
}

export function* checkAgentLiterals({ env, processes, image }: Manifest): Generator<Finding> {
  for (const [path, text] of textsIn({ env, processes, image })) {
    yield* suspect(path, text, "Put the secret under a Sandbox's env or credentials, and replace it if it was shared.")
  }
}

const hasShape = (text: string): boolean => TOKEN_SHAPES.test(text) || URL_PASSWORD.test(text)

const literal = (path: string[], next: string, what = 'holds a literal secret'): Finding => ({
  path,
  code: 'spec.literal-secret',
  message: `${path.join('.')} ${what}`,
  next,
})

/** Only warns, since the text may be the only way to say what its author means. */
function* suspect(path: string[], text: string, next: string): Generator<Finding> {
  const rest = text.replace(VARIABLE, '$$_')
  const password = URL_PASSWORD.exec(rest)?.[0]
  if (TOKEN_SHAPES.test(rest) || (password && !password.includes('$'))) {
    yield { ...literal(path, next), severity: 'warning' }
  } else if (SECRET_NAME.test(path.at(-1) ?? '') && text !== '' && rest === text) {
    yield { ...literal(path, next, 'is named like a secret'), severity: 'warning' }
  }
}
