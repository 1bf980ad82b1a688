// /metrics, /healthz and /readyz.
import type { Watcher } from '../watch/watcher.ts'
import type { Route } from './listen.ts'
import type { Metrics } from './metrics.ts'

export function probes(watcher: Watcher, all: Metrics): Route {
  const answer = async (path: string): Promise<[number, string] | undefined> => {
    if (path === '/metrics') return [200, await all.text(watcher)]
    if (path === '/healthz') return [200, 'ok\n']
    if (path !== '/readyz') return undefined
    const looked = [...watcher.workers.values()].every(({ passes }) => passes > 0)
    return watcher.specsAreValid && looked ? [200, 'ok\n'] : [503, looked ? 'the specs do not load\n' : 'starting\n']
  }
  return async (_request, response, { pathname }) => {
    const [status, body] = (await answer(pathname)) ?? []
    if (status) response.writeHead(status, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(body)
    return status !== undefined
  }
}
