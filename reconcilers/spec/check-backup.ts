// What the schema cannot say about a Host's `backup`.
import { milliseconds } from '../model/values.ts'
import { type BackupSpec, isFolder } from './fields/backup.ts'
import { didYouMean } from './suggest.ts'
import type { Finding } from './valid-spec.ts'

const SCHEMES = ['s3', 'sftp', 'rest', 'b2', 'azure', 'gs', 'swift', 'rclone']

/** The variables of restic's storage clients. Others, such as PATH, could make it run any program. */
const STORAGE =
  /^((AWS|B2|AZURE|GOOGLE|OS|ST|RCLONE|RESTIC_REST|RESTIC_AWS)_\w+|RESTIC_(CACERT|TLS_CLIENT_CERT|COMPRESSION|PACK_SIZE|KEY_HINT)|(HTTPS?|NO)_PROXY)$/
const SECRET_NAME = /(SECRET(_ACCESS_KEY)?|PASSWORD|PASS|TOKEN|_KEY|_SAS)$/
const WITH_PASSWORD = /:\/\/[^/@]*:[^@]*@/
/** restic hands the user and the host to ssh, which would read such a name as an option. */
const SSH_OPTION = /^sftp:(\/\/)?([^/]*@)?\[?-/

export function* checkBackup(backup: BackupSpec | undefined): Generator<Finding> {
  if (!backup) return
  const { repository, env = {}, every, keep } = backup
  const fault = (field: string, message: string, next: string, code = 'spec.invalid'): Finding => ({
    ...{ path: ['backup', field], code, message, next },
  })
  const scheme = repository.replace(/:.*/s, '')
  if (WITH_PASSWORD.test(repository)) {
    const next = 'Give it under env, as a secret such as RESTIC_REST_PASSWORD.'
    yield fault('repository', 'the repository has a password in its URL', next, 'spec.literal-secret')
  } else if (/^\s|\s$|\p{Cc}/u.test(repository)) {
    yield fault('repository', 'the repository has a control character, or white space at one end', 'Remove it.')
  } else if (SSH_OPTION.test(repository)) {
    yield fault('repository', 'the user or host of the repository starts with "-"', 'Write sftp:USER@HOST:PATH.')
  } else if (!isFolder(repository) && !SCHEMES.includes(scheme)) {
    const next = /^https?$/.test(scheme) ? 'Put s3: or rest: before the URL.' : didYouMean(scheme, SCHEMES)
    yield fault('repository', `restic has no kind of repository "${scheme}"`, next)
  }
  if (every !== undefined && milliseconds(every) < 1000)
    yield fault('every', `${every} is too short an interval`, 'Write at least 1s, such as 1h.')
  if (keep && Object.keys(keep).length === 0)
    yield fault(
      'keep',
      'keep names nothing to keep',
      'Write a count, such as { last: 24 }, or leave it out to keep all.',
    )

  for (const [name, value] of Object.entries(env)) {
    const path = ['backup', 'env', name]
    if (!STORAGE.test(name)) {
      const next = /^RESTIC_(PASSWORD|REPOSITORY)/.test(name)
        ? 'Use backup.password and backup.repository.'
        : "Set it in sandkeeper's own environment, which restic inherits."
      yield { path, onKey: true, code: 'spec.invalid', message: `${name} is no variable of restic's storage`, next }
    } else if (typeof value === 'string' && (SECRET_NAME.test(name) || WITH_PASSWORD.test(value))) {
      const next = `Write { fromEnv: ${name} }, or another reference to a secret.`
      yield { path, code: 'spec.literal-secret', message: `${name} is a secret, and must not stand in a spec`, next }
    }
  }
}
