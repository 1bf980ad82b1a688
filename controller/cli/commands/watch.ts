import type { Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { setFlagsFromString } from 'node:v8'
import { okAsync } from 'neverthrow'
import { type AsyncResult, unexpected } from '../../util/result.ts'
import { runWatcher, type WatchHooks, type WatchRequest } from '../../watch/run.ts'
import { checkAccess, tokenIn } from '../../web/access.ts'
import { close, endpointOf, listen } from '../../web/listen.ts'
import { metrics } from '../../web/metrics.ts'
import { page } from '../../web/page.ts'
import { probes } from '../../web/probes.ts'
import { callerOf } from '../caller.ts'
import { createLog, logOutcome, logProblem, reporterFor } from '../output/log.ts'
import { isTerminal } from '../output/terminal.ts'
import type { CommandResult, Globals } from '../verb.ts'

/** Within the 90 s that systemd allows. A step that is still running then is in its journal. */
const SHUTDOWN_MS = 80_000

export interface WatchFlags extends WatchRequest {
  listen?: string | true
  logFormat?: string
}

/** Runs the watcher with a log, metrics and the web page. Once it has started, it ends the process on SIGTERM or SIGINT. */
export function watch(paths: string[], options: WatchFlags & Globals): AsyncResult<CommandResult> {
  const log = createLog(
    options.logFormat ?? (isTerminal(process.stderr) && options.output === 'text' ? 'text' : 'json'),
  )
  // Otherwise the first passes make V8 grow its young heap, which stays resident long after them.
  setFlagsFromString('--semi-space-growth-factor=1')
  const stopping = new AbortController()
  const counts = metrics()
  const token = tokenIn(process.env)
  let server: Server | undefined

  const hooks: WatchHooks = {
    report: (sandbox, problems, drift) => logOutcome(log, sandbox, problems, drift),
    failed: (why) => logProblem(log, why),
    starting: (watcher, source, publisher) => {
      // Nothing else would heal the agents. Work that an error cuts short is in its journal, as after a kill.
      process.on('uncaughtException', (error) => logProblem(log, unexpected(error)))
      const address = options.listen === true ? '9464' : options.listen
      const listening: AsyncResult<Server | undefined> = address
        ? endpointOf(address).andThen((at) => {
            const routes = [probes(watcher, counts), page(callerOf(options), { ...at, token }, publisher)]
            return listen(at, routes, 'try /, /metrics, /healthz or /readyz')
          })
        : okAsync(undefined)
      return listening.map((opened) => {
        server = opened
        for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stopping.abort())
        const bound = server?.address() as AddressInfo | undefined
        log.info(
          { pid: process.pid, listen: bound },
          `watching ${source}${options.dryRun ? ', and changing nothing' : ''}`,
        )
        // Without its page, a watcher still heals and serves its metrics.
        for (const why of bound ? checkAccess({ ...bound, token }) : [])
          logProblem(log, { ...why, severity: 'warning' })
      })
    },
    stopping: () => {
      log.info('stopping; agents and forwards keep running')
      if (server) close(server)
      setTimeout(() => process.exit(0), SHUTDOWN_MS)
    },
  }
  const caller = { ...callerOf(options, reporterFor(log, counts)), signal: stopping.signal }
  // A probe or a check may still be waiting, and nothing depends on it.
  return runWatcher(caller, { ...options, paths }, hooks).map((report) =>
    stopping.signal.aborted ? process.exit(0) : report,
  )
}
