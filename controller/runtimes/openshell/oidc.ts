// Each process of the CLI refreshes an expiring OIDC token by itself, and rewrites its file without a lock. An issuer
// that rotates refresh tokens revokes the login when two of them race, so one process refreshes ahead of the others.
import { readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { errorCode } from '../../../agents/shared/errors.ts'
import { acquire } from '../../state/lock.ts'
import type { AsyncResult } from '../../util/result.ts'
import { findSnapDirectory } from '../../util/snap.ts'

/** The CLI refreshes a token that expires within this time. */
const REFRESH_WINDOW_MS = 30_000
/** The time that a process of the CLI may take from our check of the token to its own. */
const STARTUP_MARGIN_MS = 3000
const LOCK_TIMEOUT_MS = 60_000

/** The refresh in progress in this process, by token file. */
const refreshes = new Map<string, Promise<void>>()

export function getTokenFile(gateway: string, env: NodeJS.ProcessEnv): string {
  const snapDirectory = findSnapDirectory(env)
  const configHome = (!snapDirectory && env.XDG_CONFIG_HOME) || join(snapDirectory ?? env.HOME ?? homedir(), '.config')
  return join(configHome, 'openshell/gateways', gateway, 'oidc_token.json')
}

/** The milliseconds until the CLI would refresh the token. Infinity without a token, or for one that never expires. */
function getTimeUntilRefresh(tokenFile: string): number {
  try {
    const { expires_at: expiresAt } = JSON.parse(readFileSync(tokenFile, 'utf8')) as { expires_at?: number }
    return (expiresAt ?? Infinity) * 1000 - REFRESH_WINDOW_MS - Date.now()
  } catch (error) {
    // A file that is not JSON may be in the middle of a rewrite.
    return errorCode(error) ? Infinity : 0
  }
}

/**
 * Resolves once a new process of the CLI would find a token that needs no refresh. `refresh` makes any authenticated
 * call. Its failure is left to the caller's own call, which then reports the cause.
 */
export function ensureFreshToken(tokenFile: string, refresh: () => AsyncResult<unknown>): Promise<void> {
  if (!refreshes.has(tokenFile) && getTimeUntilRefresh(tokenFile) > STARTUP_MARGIN_MS) return Promise.resolve()
  return refreshes.getOrInsertComputed(tokenFile, () =>
    refreshUnderLock(tokenFile, refresh).finally(() => refreshes.delete(tokenFile)),
  )
}

/** The CLI rewrites the file in place, so a lock on the file itself holds against other sandkeeper processes. */
async function refreshUnderLock(tokenFile: string, refresh: () => AsyncResult<unknown>): Promise<void> {
  const release = await acquire(tokenFile, LOCK_TIMEOUT_MS).unwrapOr(undefined)
  try {
    const remainingMs = getTimeUntilRefresh(tokenFile)
    if (remainingMs > STARTUP_MARGIN_MS) return
    await sleep(Math.max(remainingMs, 0))
    await refresh()
  } finally {
    release?.()
  }
}
