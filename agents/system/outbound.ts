// One HTTP request that leaves the way the agent's do: through the proxy that the environment names.
import * as http from 'node:http'
import * as https from 'node:https'
import { isIP, type Socket } from 'node:net'
import { Duplex } from 'node:stream'
import tls from 'node:tls'
import { HttpProxyAgent } from 'http-proxy-agent'
import { HttpsProxyAgent } from 'https-proxy-agent'

export interface Answer {
  status: number
  body: string
}

const TIMEOUT_MS = 15_000
/** A provider's list of models can have a megabyte. */
const MAX_BODY = 4 << 20

/**
 * Node 26 resets a socket that has unread bytes when a request takes it, and an early ServerHello counts. So TLS runs
 * over a stream, not over the tunnel's file descriptor.
 */
class TunnelAgent extends HttpsProxyAgent<string> {
  override async connect(...[request, options]: Parameters<HttpsProxyAgent<string>['connect']>): Promise<Socket> {
    const tunnel = await super.connect(request, { ...options, secureEndpoint: false })
    const { host = '' } = options
    // @ts-expect-error Node documents this form, and its typings lack it.
    const socket = Duplex.from({ readable: tunnel, writable: tunnel })
    return tls.connect({ socket, host, servername: isIP(host) ? undefined : host })
  }
}

/** Rejects on a failure of transport. A proxy's refusal of the connection comes back as its status. */
export function send(
  method: string,
  address: string,
  headers: Record<string, string>,
  body?: string,
  env: NodeJS.ProcessEnv = process.env,
  timeoutMs = TIMEOUT_MS,
): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const url = new URL(address)
    const [client, ProxyAgent] = url.protocol === 'https:' ? [https, TunnelAgent] : [http, HttpProxyAgent]
    const proxy = proxyFor(url, env)
    const signal = AbortSignal.timeout(timeoutMs)
    const agent = proxy ? new ProxyAgent(proxy, { signal }) : false
    const request = client.request(url, { method, headers, agent, signal }, (response) => {
      let text = ''
      response.setEncoding('utf8').on('data', (chunk: string) => (text = (text + chunk).slice(0, MAX_BODY)))
      response.on('error', reject).on('end', () => resolve({ status: response.statusCode ?? 0, body: text }))
    })
    // Only a CONNECT has a status. For http:// the event reports the connection to the proxy.
    request.on('proxyConnect', ({ statusCode: status = 200 }: { statusCode?: number }) => {
      if (status !== 200) resolve({ status, body: status === 403 ? 'policy_denied' : '' })
    })
    request.on('error', reject).end(body)
  })
}

/** Reads the variables as curl does: a name in `no_proxy` covers its subdomains, and a bare proxy speaks HTTP. */
function proxyFor({ protocol, hostname, port }: URL, env: NodeJS.ProcessEnv): string | undefined {
  const variable = (name: string): string => env[name] || env[name.toUpperCase()] || ''
  const names = [`.${hostname}`, `.${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`]
  const isBypassed = variable('no_proxy')
    .toLowerCase()
    .split(/[\s,]+/)
    .some((entry) => entry === '*' || names.some((name) => name.endsWith(`.${entry.replace(/^\*?\./, '')}`)))
  const proxy = variable(`${protocol.slice(0, -1)}_proxy`)
  if (!proxy || isBypassed) return undefined
  return proxy.includes('://') ? proxy : `http://${proxy}`
}
