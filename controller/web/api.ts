// The page's data, under /api. It is the page's own, and may change with any release.
import type { ServerResponse } from 'node:http'
import type { Caller } from '../operations/caller.ts'
import { denials } from '../operations/denials.ts'
import { sentenceOf } from '../operations/documents/problems.ts'
import { events } from '../operations/events.ts'
import type { LogUpdate } from '../operations/overview/documents.ts'
import { liveLog } from '../operations/overview/live-log.ts'
import { Overview, type OwnWatcher } from '../operations/overview/overview.ts'
import type { AsyncResult } from '../util/result.ts'
import { FleetFeed } from './feed.ts'
import { type Route, sendText } from './listen.ts'
import { openStream } from './stream.ts'

const EVENTS = 300
/** Each runs the helper in its sandbox once a second. */
const MAX_LOGS = 8

const sendJson = (response: ServerResponse, result: AsyncResult<object>): Promise<true> =>
  result.match(
    (document) => (response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(document)), true),
    (why) => sendText(response, why.code === 'sandbox.unknown' ? 404 : 500, sentenceOf(why)),
  )

export function api(caller: Caller, watcher?: OwnWatcher): Route {
  const overview = new Overview(caller, watcher)
  const feed = new FleetFeed(overview)
  let openLogs = 0

  const sendLog = async (response: ServerResponse, name: string, process?: string): Promise<true> => {
    if (openLogs >= MAX_LOGS) return sendText(response, 429, `${MAX_LOGS} logs are open already. Close one of them.`)
    const { send, signal } = openStream<LogUpdate>(response)
    openLogs++
    try {
      await liveLog({ ...caller, signal }, name, process, (text) => send({ text })).orTee((why) =>
        send({ error: sentenceOf(why) }),
      )
    } finally {
      openLogs--
      response.end()
    }
    return true
  }

  return async (_request, response, { pathname, searchParams }) => {
    if (pathname === '/api/fleet') return (feed.add(openStream(response)), true)
    if (pathname === '/api/events') {
      const newest = events(caller, { lines: EVENTS }).map(({ json }) => json.events.reverse())
      return sendJson(response, newest)
    }
    const [, name, part] = /^\/api\/sandboxes\/([\w.-]+)(?:\/(logs|denied))?$/.exec(pathname) ?? []
    if (!name) return false
    if (part === 'logs') return sendLog(response, name, searchParams.get('process') ?? undefined)
    return sendJson(response, part ? denials(caller, name).map(({ json }) => json) : overview.sandbox(name))
  }
}
