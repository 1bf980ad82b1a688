import { closeSync, constants, mkdirSync, openSync } from 'node:fs'
import { dirname } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { execa } from 'execa'
import { err, ok } from 'neverthrow'
import { O_EXLOCK } from '../../agents/system/open-flags.ts'
import { errorCode } from '../../agents/shared/errors.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import { tryAsync, type AsyncResult } from '../util/result.ts'

export type Release = () => void

const FLAGS = constants.O_RDWR | constants.O_CREAT
const BUSY = 75

/** The kernel's lock on an open descriptor: a holder's death frees it, and nothing else does. Never unlink the file. */
export function acquire(file: string, waitMs: number): AsyncResult<Release> {
  return tryAsync('lock.failed', `could not lock ${file}`, () => {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
    return process.platform === 'darwin' ? openLocked(file, waitMs) : openAndFlock(file, waitMs)
  }).andThen((fd) =>
    fd === undefined
      ? err(problem('lock.busy', `another sandkeeper holds ${file}`, 'Wait for that run to finish, and try again.'))
      : ok(() => closeSync(fd)),
  )
}

/** `flock` locks the descriptor that it shares with us, so the lock stays when it exits. */
async function openAndFlock(file: string, waitMs: number): Promise<number | undefined> {
  const fd = openSync(file, FLAGS, 0o600)
  const args = ['-x', '-E', `${BUSY}`, '-w', `${waitMs / 1000}`, '0']
  const { exitCode, code, stderr } = await execa('flock', args, {
    stdin: fd as 0,
    cwd: '/',
    timeout: waitMs + 30_000,
    reject: false,
  })
  if (exitCode === 0) return fd
  closeSync(fd)
  if (exitCode === BUSY) return undefined
  throw new Error(code === 'ENOENT' ? 'the flock program is missing; install util-linux' : stderr)
}

async function openLocked(file: string, waitMs: number): Promise<number | undefined> {
  for (let waited = 0; waited <= waitMs; waited += 50) {
    try {
      return openSync(file, FLAGS | O_EXLOCK | constants.O_NONBLOCK, 0o600)
    } catch (error) {
      if (errorCode(error) !== 'EAGAIN') throw error
    }
    await sleep(50)
  }
  return undefined
}
