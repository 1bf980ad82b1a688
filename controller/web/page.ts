// The web page: its files, and the guards in front of its data.
import { readFile } from 'node:fs/promises'
import type { ServerResponse } from 'node:http'
import { getOwn } from '../../reconcilers/model/values.ts'
import type { Caller } from '../operations/caller.ts'
import type { OwnWatcher } from '../operations/overview/overview.ts'
import { asset } from '../util/assets.ts'
import { type Access, isAuthorized, isFromOtherSite, refusalOf } from './access.ts'
import { api } from './api.ts'
import { type Route, sendText } from './listen.ts'

const VIEWS = /^\/(events|sandboxes\/[^/]+(\/[a-z]+)?)?$/
const FILES: Record<string, string> = {
  '/app.js': 'text/javascript',
  '/app.css': 'text/css',
  '/icon.svg': 'image/svg+xml',
}

const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    ...['script-src', 'style-src', 'img-src', 'connect-src'].map((kind) => `${kind} 'self'`),
    ...['base-uri', 'form-action', 'frame-ancestors', 'trusted-types'].map((kind) => `${kind} 'none'`),
    "require-trusted-types-for 'script'",
  ].join('; '),
  'x-content-type-options': 'nosniff',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
}

async function sendFile(response: ServerResponse, status: number, file: string, type: string): Promise<true> {
  const content = await readFile(asset('dist', 'web', file))
  response.writeHead(status, { 'content-type': `${type}; charset=utf-8` }).end(content)
  return true
}

/** Without `watcher`, the page shows what a watcher in another process publishes. */
export function page(caller: Caller, access: Access, watcher?: OwnWatcher): Route {
  const data = api(caller, watcher)
  return async (request, response, url) => {
    const { method, headers } = request
    const { pathname } = url
    const [fileType, isView] = [getOwn(FILES, pathname), VIEWS.test(pathname)]
    if (!fileType && !isView && !pathname.startsWith('/api/')) return false

    response.setHeaders(new Map(Object.entries(HEADERS)))
    const refusal = refusalOf(access, headers)
    if (refusal) return sendText(response, 403, refusal)
    if (method !== 'GET' && method !== 'HEAD')
      return sendText(response.setHeader('allow', 'GET, HEAD'), 405, 'the web page is read-only')
    if (fileType) return sendFile(response, 200, pathname, fileType)

    const isAllowed = isAuthorized(access, headers)
    if (!isAllowed) response.setHeader('www-authenticate', 'Bearer realm="sandkeeper"')
    // The frame holds no data. It asks for the token, and sends it with its own requests.
    if (isView) return sendFile(response, isAllowed ? 200 : 401, 'index.html', 'text/html')
    if (!isAllowed) return sendText(response, 401, 'the token is missing or wrong')
    if (isFromOtherSite(headers)) return sendText(response, 403, 'the request comes from another site')
    return method === 'GET' ? data(request, response, url) : sendText(response, 405, 'use GET')
  }
}
