import { isObject, valueAt } from '../../../reconcilers/model/values.ts'
import { pathsIn } from '../../../reconcilers/spec/references.ts'
import { readOneDocument } from '../specs/policy-file.ts'

const hasOptIn = (data: unknown): boolean =>
  Array.isArray(data)
    ? data.some(hasOptIn)
    : isObject(data) && (Boolean(data.allow_plaintext_credentials) || Object.values(data).some(hasOptIn))

/**
 * The paths in `spec` of the policies and presets that set `allow_plaintext_credentials`. `resolveFile` returns a file's
 * absolute path, or undefined if the file must not be opened.
 */
export function findPlaintextPolicies(spec: unknown, resolveFile: (path: string) => string | undefined): string[][] {
  const inFiles = pathsIn(spec).filter(({ path: [field], value }) => {
    const file = field === 'policy' || field === 'network' ? resolveFile(value) : undefined
    return file !== undefined && hasOptIn(readOneDocument(file).parsed?.data)
  })
  return [...(hasOptIn(valueAt(spec, ['policy'])) ? [['policy']] : []), ...inFiles.map(({ path }) => path)]
}
