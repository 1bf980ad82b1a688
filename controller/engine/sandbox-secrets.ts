// Turns one sandbox's references into keyed digests, and decides what a source that does not answer means for it.
import { allSecrets, type Desired, type Secret } from '../../reconcilers/model/desired.ts'
import { isError, type Problem, warning } from '../../reconcilers/model/problem.ts'
import { referenceOf, type SecretReference } from '../../reconcilers/spec/fields/secret.ts'
import { secretsIn } from '../../reconcilers/spec/references.ts'
import { doubtAbout } from '../secrets/doubt.ts'
import type { SecretMemory } from '../secrets/memory.ts'
import { isPlain, type SecretReader } from '../secrets/reader.ts'
import { commandFolder } from '../secrets/sources.ts'
import type { LoadedSpec } from '../sources/specs/with-inputs.ts'
import type { Installation } from '../state/identity.ts'

/** What the sandboxes of one run share. */
export interface SecretsRun {
  reader: SecretReader
  memory: SecretMemory
  identity: Installation
  /** Gains each value that is used, by its digest. */
  values: Map<string, string>
  dryRun?: boolean
}

export interface SandboxSecrets {
  /** `stored` is the revision that the registry has accepted. A secret that cannot be read is taken to be as it is there. */
  secretOf(from: SecretReference, stored: Desired | undefined): Secret
  /** Of the secrets that `secretOf` was asked for. An error is a source that failed. */
  problems: Problem[]
}

/** Reads every secret that the spec names. */
export async function sandboxSecrets({ name, spec, folder }: LoadedSpec, run: SecretsRun): Promise<SandboxSecrets> {
  const { reader, memory, identity, values } = run
  const keyOf = (from: SecretReference): string => `${commandFolder(from, folder)} ${referenceOf(from)}`
  const readings = new Map(
    await Promise.all(
      secretsIn(spec).map(async ({ secret }) => [keyOf(secret), await reader.reading(secret, folder)] as const),
    ),
  )
  const problems: Problem[] = []

  const secretOf: SandboxSecrets['secretOf'] = (from, stored) => {
    const reference = referenceOf(from)
    const reading = readings.get(keyOf(from))
    if (!reading) throw new Error(`the secret ${reference} is not one that the spec names`)
    const earlier = stored && allSecrets(stored).find((each) => each.reference === reference)
    if (reading.isErr()) {
      problems.push(...unread(from, reading.error, earlier !== undefined, run))
      return { reference, digest: earlier?.digest ?? '' }
    }

    const { text: value, asOf } = reading.value
    const doubt = doubtAbout(value, from)
    if (doubt)
      problems.push(warning('secret.doubtful', `the secret ${reference} ${doubt}, and is used whole`, ONLY_VALUE))
    const digest = identity.digest(value)
    if (earlier && memory.isSuperseded(`${name} ${reference}`, { digest, asOf }, [earlier.digest])) {
      if ('fromEnv' in from) problems.push(superseded(reference))
      return earlier
    }
    values.set(digest, value)
    return { reference, digest }
  }
  return { secretOf, problems }
}

const ONLY_VALUE = 'If that is not intended, store only the value, or name one entry of a file with key.'

export const superseded = (reference: string): Problem =>
  warning(
    'secret.superseded',
    `another run has rotated the secret ${reference}`,
    'Give the watcher the new value before it next starts, or it will go back to the old one.',
  )

function unread(from: SecretReference, why: Problem, isStored: boolean, { dryRun }: SecretsRun): Problem[] {
  if (isPlain(from)) {
    const message = `could not compare the secret ${referenceOf(from)}: it is unset, empty or unreadable here`
    return isStored ? [warning('secret.unreadable', message)] : []
  }
  // A plan can be made where there is no password manager.
  return [dryRun && isError(why) && 'fromCommand' in from ? { ...why, severity: 'warning' } : why]
}
