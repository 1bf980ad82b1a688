// A Host's `backup`.
import { type Static, Type } from 'typebox'
import { annotated, closed, duration, mapOf, variableName } from '../../../agents/shared/schema-parts.ts'
import { Keep } from '../../model/backup.ts'
import { about, either, optional, word } from './parts.ts'
import { Secret } from './secret.ts'

export const Backup = closed(
  {
    repository: annotated(word, about('A restic repository: a folder, or s3:, sftp:, rest: and so on.')),
    password: Secret("The repository's password."),
    env: optional(
      mapOf(
        variableName,
        either([Type.String(), Secret('A secret value.')]),
        about("Variables for restic, such as the storage's keys."),
      ),
    ),
    every: optional(annotated(duration, about('How often each sandbox is backed up. The default is 1h.'))),
    keep: optional(annotated(Keep, about('How many backups of each sandbox to keep. Left out, all.'))),
  },
  about('Encrypted backups of every sandbox, with restic.'),
)
export type BackupSpec = Static<typeof Backup>

/** Whether restic takes the location for a folder of this machine. */
export const isFolder = (repository: string): boolean => /^(local:|[./~]|[^:]*$)/.test(repository)
