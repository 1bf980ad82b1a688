// What a spec names outside itself. These also read a spec that has not been validated yet.
import { valueAt } from '../model/values.ts'
import { isSecretReference, type SecretReference } from './fields/secret.ts'

export interface Reference {
  /** Where in the spec it stands. */
  path: string[]
  value: string
}

/** Files and folders, as they are written. */
export function pathsIn(spec: unknown): Reference[] {
  const files = Object.keys(valueAt(spec, ['files']) ?? {}).map((key) => ['files', key, 'from'])
  const named = [['policy'], ['image', 'build'], ...files].flatMap((path) => {
    const value = valueAt(spec, path)
    return typeof value === 'string' ? [{ path, value }] : []
  })
  const presets = textsIn(valueAt(spec, ['network', 'presets']), ['network', 'presets'])
    .filter(([, value]) => /\.(ya?ml|json)$/i.test(value))
    .map(([path, value]) => ({ path, value }))
  const secrets = secretsIn(spec)
  return [...named, ...presets, ...locatorsIn(secrets, 'fromFile'), ...locatorsIn(secrets, 'fromSops')]
}

export const variablesIn = (spec: unknown): Reference[] => locatorsIn(secretsIn(spec), 'fromEnv')

const locatorsIn = (secrets: ReturnType<typeof secretsIn>, key: string): Reference[] =>
  secrets.flatMap(({ path, secret }) => {
    const value = valueAt(secret, [key])
    return typeof value === 'string' ? [{ path: [...path, key], value }] : []
  })

/** Their content is the agent's or OpenShell's, and means nothing to us. Defaults and overrides count where they are merged in. */
const OPAQUE = ['agentConfig', 'openshell', 'policy', 'defaults', 'overrides']

/** Each reference to a secret in the spec of a Sandbox or a Host, in whichever field it stands. */
export function secretsIn(spec: unknown): { path: string[]; secret: SecretReference }[] {
  const found: { path: string[]; secret: SecretReference }[] = []
  const visit = (data: object, path: string[]): void => {
    if (isSecretReference(data)) found.push({ path, secret: data })
    for (const name of Object.keys(data)) {
      const inner: unknown = data[name as keyof object]
      if (isCollection(inner) && (path.length > 0 || !OPAQUE.includes(name))) visit(inner, [...path, name])
    }
  }
  if (isCollection(spec)) visit(spec, [])
  return found
}

const isCollection = (data: unknown): data is object => typeof data === 'object' && data !== null

/** Each text in the data, with its path. */
export function textsIn(data: unknown, path: string[] = []): [string[], string][] {
  const found: [string[], string][] = []
  const visit = (value: unknown, at: string[]): void => {
    if (typeof value === 'string') found.push([at, value])
    else if (isCollection(value))
      for (const [key, inner] of Object.entries(value)) if (inner !== undefined) visit(inner, [...at, key])
  }
  visit(data, path)
  return found
}
