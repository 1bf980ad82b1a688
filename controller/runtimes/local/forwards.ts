import { once } from 'node:events'
import { execa } from 'execa'
import { ROOT_VARIABLE } from '../../../agents/system/paths.ts'
import { terminate } from '../../../agents/system/processes.ts'
import { asset } from '../../util/assets.ts'
import { tryAsync, type AsyncResult } from '../../util/result.ts'
import { listeners } from '../../host/sockets.ts'

const START_MS = 20_000

/** Starts a relay that outlives us, and returns once it listens. */
export function startRelay(root: string, sandboxId: string, bind: string, port: number): AsyncResult<void> {
  return tryAsync('forward.failed', `could not forward ${bind}:${port}`, async () => {
    const args = [asset('dist', 'relay.cjs'), '--sandbox-id', sandboxId, '-L', `${bind}:${port}:127.0.0.1:${port}`]
    const relay = execa(process.execPath, args, {
      env: { [ROOT_VARIABLE]: root },
      extendEnv: false,
      cwd: '/',
      detached: true,
      stdio: ['ignore', 'pipe', 'ignore'],
      buffer: false,
      reject: false,
    })
    const listening = once(relay.stdout, 'data', { signal: AbortSignal.timeout(START_MS) }).then(
      () => true,
      () => false,
    )
    const started = await Promise.race([listening, relay.then(() => false)])
    relay.stdout.destroy()
    relay.nodeChildProcess.unref()
    if (started) return
    relay.kill('SIGKILL')
    throw new Error('the port is in use, or the bind address does not belong to this host')
  })
}

export function stopRelays(sandboxId: string, port?: number): AsyncResult<void> {
  return listeners().andThen((all) => {
    const ours = all.filter((each) => each.tunnel?.sandboxId === sandboxId && each.port === (port ?? each.port))
    return tryAsync('forward.stuck', 'could not end a relay', () =>
      terminate(ours.flatMap(({ tunnel }) => tunnel ?? [])),
    )
  })
}
