// The HTTP server of the watcher, and of `sandkeeper ui`.
import { lookup } from 'node:dns/promises'
import { once } from 'node:events'
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import { type AsyncResult, tryAsync, unexpected } from '../util/result.ts'

/** Resolves to false for a request that is not its own. */
export type Route = (request: IncomingMessage, response: ServerResponse, url: URL) => Promise<boolean>

export interface Endpoint {
  address: string
  port: number
}

export function sendText(response: ServerResponse, status: number, text: string): true {
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(`${text}\n`)
  return true
}

/** `given` is PORT or HOST:PORT. */
export function endpointOf(given: string): AsyncResult<Endpoint> {
  const [, host, port] = /^(?:\[?(.*?)\]?:)?(\d+)$/.exec(given) ?? []
  return tryAsync('listen.failed', `could not listen on ${given}`, async () => {
    if (!port) throw new Error('write PORT or HOST:PORT')
    return { address: (await lookup(host || '127.0.0.1')).address, port: Number(port) }
  })
}

export function listen({ address, port }: Endpoint, routes: Route[], hint: string): AsyncResult<Server> {
  const answer = async (request: IncomingMessage, response: ServerResponse): Promise<true> => {
    const url = URL.parse(`http://localhost${request.url}`)
    for (const route of routes) if (url && (await route(request, response, url))) return true
    return sendText(response, 404, hint)
  }
  const server = createServer((request, response) => {
    answer(request, response).catch((error: unknown) =>
      response.headersSent ? response.destroy() : sendText(response, 500, unexpected(error).message),
    )
  })
  return tryAsync('listen.failed', `could not listen on ${address}:${port}`, async () => {
    await once(server.listen(port, address), 'listening')
    return server
  })
}

/** Also ends the streams of the pages that are open. */
export const close = (server: Server): void => server.close().closeAllConnections()
