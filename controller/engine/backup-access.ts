// The values that open a backup repository: from this run, or else from the state folder, for commands that read no specs.
import { join } from 'node:path'
import { type Static, Type } from 'typebox'
import { err, ok, okAsync, safeTry } from 'neverthrow'
import { BackupSettings } from '../../reconcilers/model/backup.ts'
import type { Secret } from '../../reconcilers/model/desired.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import type { Repository } from '../backups/backups.ts'
import type { Disk } from '../state/disk.ts'
import { decode, encode } from '../util/format.ts'
import type { AsyncResult } from '../util/result.ts'
import type { SecretValues } from './context.ts'
import type { Dependencies } from './dependencies.ts'

/** `values` are by their digests. */
const Stored = Type.Object({ settings: BackupSettings, values: Type.Record(Type.String(), Type.String()) })

/** The settings that were stored last. They outlive the sandboxes, whose backups can then still be listed. */
const OF_HOST = 'backup.json'
const ofSandbox = (name: string): string => `sandboxes/${name}/backup.json`

export const NOT_CONFIGURED = problem(
  'backup.not-configured',
  'no backup repository is configured',
  'Add "backup" to the Host, and run "sandkeeper reconcile".',
)

export const secretsOf = ({ password, env }: BackupSettings): Secret[] =>
  [password, ...Object.values(env)].filter((each) => typeof each !== 'string')

const read = (disk: Disk, file: string): AsyncResult<Static<typeof Stored> | undefined> =>
  disk.read(file).andThen((text) => (text === undefined ? ok(undefined) : decode(Stored, text, join(disk.root, file))))

export const lastSettings = ({ store }: Dependencies): AsyncResult<BackupSettings | undefined> =>
  read(store.disk, OF_HOST).map((stored) => stored?.settings)

/** Those of the settings' secrets that are at hand, by digest. */
function valuesOf(
  disk: Disk,
  name: string | undefined,
  settings: BackupSettings,
  secrets: SecretValues,
): AsyncResult<Map<string, string>> {
  const digests = secretsOf(settings).map(({ digest }) => digest)
  return safeTry(async function* () {
    const known = new Map(secrets)
    for (const file of name ? [ofSandbox(name), OF_HOST] : [OF_HOST]) {
      if (digests.every((digest) => known.has(digest))) break
      for (const entry of Object.entries((yield* read(disk, file))?.values ?? {})) known.set(...entry)
    }
    return ok(new Map([...known].filter(([digest]) => digests.includes(digest))))
  })
}

/** The repository of the sandbox `name`. Fails with `secret.needed` if neither `secrets` nor the state folder has a value. */
export function repositoryOf(
  { store }: Dependencies,
  name: string | undefined,
  settings: BackupSettings,
  secrets: SecretValues = new Map(),
): AsyncResult<Repository> {
  return valuesOf(store.disk, name, settings, secrets).andThen((values) => {
    const lacking = secretsOf(settings).flatMap(({ reference, digest }) => (values.has(digest) ? [] : reference))
    if (lacking.length > 0) {
      const message = `the backup repository needs a secret that this shell cannot read: ${lacking.join(', ')}`
      return err(problem('secret.needed', message, 'Run "sandkeeper reconcile" where the secret can be read.'))
    }
    const valueOf = ({ digest }: Secret): string => values.get(digest) ?? ''
    const [env, plainEnv]: [Record<string, string>, Record<string, string>] = [{}, {}]
    for (const [variable, each] of Object.entries(settings.env)) {
      if (typeof each === 'string') plainEnv[variable] = each
      else env[variable] = valueOf(each)
    }
    return ok({ location: settings.repository, password: valueOf(settings.password), env, plainEnv })
  })
}

/** Stores the settings with their secrets, or without settings removes them. The caller holds the sandbox's lock. */
export function storeAccess(
  { store: { disk } }: Dependencies,
  name: string,
  settings: BackupSettings | undefined,
  secrets: SecretValues,
): AsyncResult<void> {
  if (!settings) return disk.remove(ofSandbox(name)).andThen(() => disk.remove(OF_HOST))
  return valuesOf(disk, name, settings, secrets).andThen((values) => {
    const text = encode({ settings, values: Object.fromEntries(values) })
    const isWhole = secretsOf(settings).every(({ digest }) => values.has(digest))
    return disk.write(ofSandbox(name), text).andThen(() => (isWhole ? disk.write(OF_HOST, text) : okAsync()))
  })
}
