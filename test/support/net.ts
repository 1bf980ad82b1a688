import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { listeners } from '../../controller/host/sockets.ts'
import { until } from './until.ts'

/** Starts a server whose handler gets the request with its body, and may return [status, JSON]. */
export async function serve(handle, { port = 0, address = '127.0.0.1' } = {}) {
  const requests = []
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => '')
    const seen = { method: request.method, url: request.url, headers: request.headers, body }
    requests.push(seen)
    const answer = await handle(seen, response)
    if (answer) response.writeHead(answer[0], { 'content-type': 'application/json' }).end(JSON.stringify(answer[1]))
  }).listen(port, address)
  await once(server, 'listening')
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections())
  return { server, port: server.address().port, requests, close }
}

/** The JSON at /health, or undefined where nothing answers. */
export const health = (port, path = '/health') =>
  fetch(`http://127.0.0.1:${port}${path}`, {
    headers: { connection: 'close' },
    signal: AbortSignal.timeout(5000),
  }).then(
    (response) => response.json(),
    () => undefined,
  )

export const tunnelsOn = async (port) =>
  (await listeners())._unsafeUnwrap().flatMap((each) => (each.port === port && each.tunnel ? each.tunnel : []))

export async function killTunnel(port) {
  const [{ pid }] = await tunnelsOn(port)
  process.kill(pid, 'SIGKILL')
  await until(async () => (await tunnelsOn(port)).every((tunnel) => tunnel.pid !== pid))
}
