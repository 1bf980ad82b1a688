// One chat message to the agent that we launched, and the removal of what the agent keeps of it.
import { readdirSync, rmSync } from 'node:fs'
import { basename, dirname } from 'node:path'
import { errorCode, GuestError } from '../shared/errors.ts'
import { matcher } from '../shared/glob.ts'
import type { Reply, Requests } from '../shared/protocol.ts'
import { send } from '../system/outbound.ts'
import { isPrivileged } from '../system/paths.ts'
import { liveLaunch } from './launch-record.ts'
import { enter } from './no-follow.ts'

const MAX_BODY = 1 << 18

export async function chat({ home, path, headers, body, timeoutMs, forget }: Requests['chat']): Promise<Reply<'chat'>> {
  if (isPrivileged()) throw new GuestError('agent.root', 'exec runs as root, and root never probes')
  const launch = liveLaunch('api')
  if (!launch) return { outcome: 'gone', status: 0, body: '', forgotten: true }
  const origin = `http://127.0.0.1:${launch.listen}`
  const direct = {}
  const erase = async (): Promise<boolean> => {
    const deleted = !forget.path || send('DELETE', origin + forget.path, headers, undefined, direct).then(isGone, never)
    return [await deleted, ...forget.files.map((pattern) => removeFiles(`${home}/${pattern}`))].every(Boolean)
  }

  // A probe that was cut short may have left its conversation.
  await erase()
  const answer = await send('POST', origin + path, headers, body, direct, timeoutMs).then(
    ({ status, body }) => ({ outcome: 'answered' as const, status, body: body.slice(0, MAX_BODY) }),
    (error) => ({
      outcome: errorCode(error) === 'ABORT_ERR' ? ('silent' as const) : ('gone' as const),
      status: 0,
      body: '',
    }),
  )
  return { ...answer, forgotten: await erase() }
}

const isGone = ({ status }: { status: number }): boolean => status < 300 || status === 404
const never = (): boolean => false

/** Only the pattern's last name may hold a star. Gives whether none of the files is left. */
function removeFiles(pattern: string): boolean {
  try {
    enter(dirname(pattern))
    for (const name of readdirSync('.').filter(matcher([basename(pattern)]))) rmSync(name, { force: true })
    return true
  } catch (error) {
    return errorCode(error) === 'ENOENT'
  }
}
