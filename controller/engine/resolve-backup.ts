// From a Host's `backup` to the settings that its sandboxes are planned with.
import type { BackupSettings } from '../../reconcilers/model/backup.ts'
import type { Secret } from '../../reconcilers/model/desired.ts'
import { type Problem, warning } from '../../reconcilers/model/problem.ts'
import type { Records } from '../../reconcilers/model/record.ts'
import { milliseconds } from '../../reconcilers/model/values.ts'
import { referenceOf, type SecretReference } from '../../reconcilers/spec/fields/secret.ts'
import { MISSING_RESTIC } from '../backups/failures.ts'
import { doubtAbout } from '../secrets/doubt.ts'
import type { Specs } from '../sources/specs/load.ts'
import { secretsOf } from './backup-access.ts'
import type { RunContext } from './context.ts'
import { type SecretsRun, superseded } from './sandbox-secrets.ts'

/**
 * Adds the values that it reads to `values`. Its problems are warnings, since no fault of a backup may hold up a
 * sandbox.
 */
export async function resolveBackup(
  { deps, identity }: RunContext,
  { host, hostName = '' }: Partial<Pick<Specs, 'host' | 'hostName'>>,
  records: Records,
  { reader, memory, values }: SecretsRun,
): Promise<{ backup?: BackupSettings; warnings: Problem[] }> {
  const spec = host?.backup
  if (!spec) return { warnings: [] }
  const warnings: Problem[] = deps.backups.isInstalled() ? [] : [{ ...MISSING_RESTIC, severity: 'warning' }]
  const stored = [...records.values()].flatMap(({ backup }) => (backup?.host === hostName ? backup : []))

  const secret = async (field: string, from: SecretReference): Promise<Secret> => {
    // The path of a file has the commit in it where the specs are pulled, so the field stands for it.
    const reference = 'fromEnv' in from ? referenceOf(from) : `backup.${field}`
    const earlier = stored.flatMap(secretsOf).filter((each) => each.reference === reference && each.digest)
    const read = await reader.reading(from)
    if (read.isErr()) {
      // A secret that this shell lacks is taken to be unchanged.
      warnings.push({ ...read.error, severity: 'warning' })
      return earlier[0] ?? { reference, digest: '' }
    }
    const { text: value, asOf } = read.value
    const doubt = doubtAbout(value, from)
    if (doubt) warnings.push(warning('secret.doubtful', `the secret ${referenceOf(from)} ${doubt}, and is used whole`))
    const digest = identity.digest(value)
    const digests = earlier.map((each) => each.digest)
    const other = earlier.find((each) => each.digest !== digest)
    if (memory.isSuperseded(`backup/${field}`, { digest, asOf }, digests) && other) {
      if ('fromEnv' in from) warnings.push(superseded(reference))
      return other
    }
    values.set(digest, value)
    return { reference, digest }
  }

  const { repository, every = '1h', keep } = spec
  const password = await secret('password', spec.password)
  const env: BackupSettings['env'] = {}
  for (const [name, value] of Object.entries(spec.env ?? {}))
    env[name] = typeof value === 'string' ? value : await secret(`env.${name}`, value)
  return { backup: { repository, host: hostName, everyMs: milliseconds(every), keep, password, env }, warnings }
}
