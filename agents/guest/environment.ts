import { createHash, createHmac } from 'node:crypto'
import { realPath, ROOT_VARIABLE } from '../system/paths.ts'
import type { CredentialQuery, Environment, Reply } from '../shared/protocol.ts'

const PLACEHOLDER = 'openshell:resolve:env:'

/** Exec's own variables (proxy, CA, placeholders), with the manifest's and the spec's on top. */
export function buildEnvironment(environment: Environment, port: number): NodeJS.ProcessEnv {
  const env = { ...process.env }
  for (const [name, prefix] of Object.entries(environment.aliases)) {
    env[name] &&= env[name].replace(PLACEHOLDER, `${prefix}OPENSHELL-RESOLVE-ENV-`)
  }
  if (environment.proxyVariable) env[environment.proxyVariable] = env.HTTPS_PROXY
  for (const [name, template] of Object.entries(environment.templates)) env[name] = fill(template, environment, port)
  Object.assign(env, environment.literal)
  for (const name of [...environment.unset, ROOT_VARIABLE]) delete env[name]
  return env
}

export function fill(template: string, { home, name, serverKey = '' }: Environment, port: number): string {
  const values: Record<string, string> = { home: realPath(home), name, serverKey, port: `${port}` }
  return template.replace(/\{\{(home|name|serverKey|port)\}\}/g, (_, key: string) => values[key] ?? '')
}

/** Which credentials a process started now would get, and a digest that changes when one of them does. */
export function readCredentials({ variables, salt }: CredentialQuery): Reply<'credentials'> {
  const entries = Object.entries(process.env)
    .filter(([name, value]) => variables.includes(name) || value?.startsWith(PLACEHOLDER))
    .sort(([a], [b]) => (a < b ? -1 : 1))
  const digest = createHmac('sha256', salt).update(JSON.stringify(entries)).digest('hex').slice(0, 32)
  return { variables: entries.map(([name]) => name), digest }
}

export const placeholderNames = (): string[] =>
  Object.keys(process.env)
    .filter((name) => process.env[name]?.startsWith(PLACEHOLDER))
    .sort()

/** OpenShell's stable placeholders carry a handle, `s` and 64 hex digits, where the others carry a revision. */
export const readStablePlaceholders = (): Record<string, string> =>
  Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value = '']) =>
      new RegExp(`^${PLACEHOLDER}s[\\da-f]{64}_`).test(value)
        ? [[name, createHash('sha256').update(value).digest('hex').slice(0, 16)]]
        : [],
    ),
  )
