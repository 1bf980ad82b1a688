import { spawnSync } from 'node:child_process'
import { constants, openSync } from 'node:fs'
import { enter } from './no-follow.ts'
import { RUN_FOLDER } from '../shared/layout.ts'
import { GuestError } from '../shared/errors.ts'
import { O_EXLOCK } from '../system/open-flags.ts'

/** Takes the sandbox's own lock until this helper exits, so that helpers that launch, stop or write take turns. */
export function lockSandbox(waitSeconds = 25): void {
  enter(RUN_FOLDER, { create: true })
  const flags = constants.O_RDWR | constants.O_CREAT | constants.O_NOFOLLOW
  if (process.platform === 'darwin') return void openSync('lock', flags | O_EXLOCK, 0o600)

  const { status, error } = spawnSync('flock', ['-x', '-w', `${waitSeconds}`, '0'], {
    stdio: [openSync('lock', flags, 0o600)],
  })
  if (error) throw new GuestError('guest.no-flock', 'the image has no flock program (package util-linux)')
  if (status !== 0) throw new GuestError('guest.busy', `another process holds ${RUN_FOLDER}/lock`)
}
