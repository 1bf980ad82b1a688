import type { Command } from 'commander'
import { once, repeatable, sourced, verb } from './parts.ts'

export function declareBackupVerbs(program: Command): void {
  const backup = program.command('backup').description("save and restore sandboxes in the Host's restic repository")
  const alsoOnANewMachine = (command: Command): Command =>
    sourced(command.option('--specs <path>', "read the repository of these specs' Host", repeatable))
  verb(
    backup,
    'create [name...]',
    'write a backup',
    async () => (await import('../commands/backup/create.ts')).createBackups,
  ).option('--all', 'of every sandbox')
  alsoOnANewMachine(
    verb(
      backup,
      'list [name]',
      'list backups, also of other hosts and of sandboxes that are gone',
      async () => (await import('../commands/backup/list.ts')).listBackups,
    ),
  )
  alsoOnANewMachine(
    verb(
      backup,
      'verify [name] [id]',
      'read backups whole, and check them',
      async () => (await import('../commands/backup/verify.ts')).verifyBackups,
    ),
  )
  verb(
    backup,
    'restore <name> [id]',
    'put a backup back; the latest, without an id',
    async () => (await import('../commands/backup/restore.ts')).restoreBackup,
  )
    .option('--source <name>', "another sandbox's backup", once())
    .option('-y, --yes', 'do not ask')
}
