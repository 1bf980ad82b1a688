// A server on this host that the self-test's sandbox calls. It notes what arrives, and repeats none of it.
import { once } from 'node:events'
import { createServer, type IncomingHttpHeaders } from 'node:http'
import type { AddressInfo } from 'node:net'
import { networkInterfaces } from 'node:os'

const LOOPBACK = '127.0.0.1'
const MAX_REQUESTS = 200
const MAX_BODY = 4096

export interface Received {
  url: string
  headers: IncomingHttpHeaders
  body: string
}

export interface Mock {
  port: number
  address(): string
  received: Received[]
  /** Listens on the address by which a sandbox knows this host, if the host has it. Any other leads to loopback, if here. */
  moveTo(address: string | undefined): Promise<void>
  close(): Promise<void>
}

export async function startMock(): Promise<Mock> {
  const received: Received[] = []
  const server = createServer((request, response) => {
    let body = ''
    request.on('data', (chunk) => (body = `${body}${String(chunk)}`.slice(0, MAX_BODY)))
    request.on('end', () => {
      if (received.length < MAX_REQUESTS) received.push({ url: request.url ?? '', headers: request.headers, body })
      response.writeHead(200, { connection: 'close' }).end('ok')
    })
  })
  const close = (): Promise<void> => new Promise((resolve) => server.close(() => resolve()).closeAllConnections())
  await once(server.listen(0, LOOPBACK), 'listening')
  const { port } = server.address() as AddressInfo
  let bound = LOOPBACK

  return {
    port,
    address: () => bound,
    received,
    async moveTo(address) {
      const own = Object.values(networkInterfaces()).flatMap((each = []) => each.map((one) => one.address))
      if (!address || address === bound || !own.includes(address)) return
      await close()
      await once(server.listen(port, address), 'listening')
      bound = address
    },
    close,
  }
}
