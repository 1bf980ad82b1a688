import { err, ok, safeTry } from 'neverthrow'
import { WAITING } from '../../../../reconcilers/concerns/arrival.ts'
import { backupsOf } from '../../../../reconcilers/model/backup.ts'
import { rivalOf } from '../../../../reconcilers/model/handover.ts'
import { problem } from '../../../../reconcilers/model/problem.ts'
import type { KindsOf } from '../../../../reconcilers/model/step.ts'
import { repositoryOf } from '../../backup-access.ts'
import type { Effects } from '../effect.ts'
import { recordOnly } from './bookkeeping.ts'

export const handoverEffects: Effects<KindsOf<'handover'>> = {
  'handover.record': recordOnly,
  'handover.take': recordOnly,
  'handover.confirm': (_, { deps, name, target, view, secrets }) =>
    safeTry(async function* () {
      const { lineage, lastBackup } = view.record
      const repository = target.backup && (yield* repositoryOf(deps, name, target.backup, secrets))
      const listed = backupsOf((repository && (yield* deps.backups.list(repository))) ?? [], name)
      const rival = rivalOf(listed, lineage?.id, lineage?.generation)
      if (rival) return err(problem(WAITING, `host ${rival.host} has claimed it too`))
      return listed.some(({ id }) => id === lastBackup?.id)
        ? ok()
        : err(problem('step.unconfirmed', 'the repository does not list the backup that was just written'))
    }),
}
