// The relay of a WebSocket whose messages OpenShell reads: at a `websocket` endpoint, a flagged one, or a credential's.
import { WebSocket, WebSocketServer } from 'ws'
import { boundEndpointsOf, covers, permits, providersOf } from './endpoints.js'
import { hasPlaceholder, swapInMessage } from './swap.ts'

const POLICY_VIOLATION = 1008
/** What a close reports when the peer sent no code, or no close at all. Neither can be sent on. */
const NO_CODE = [1005, 1006]

const guardsCredential = ({ deps, sandbox, host, port }, endpoint) =>
  !endpoint.allow_uninspected_credentials &&
  providersOf(deps, sandbox).some((provider) =>
    boundEndpointsOf(deps, sandbox, provider).some((each) => covers(each, host, port)),
  )

export const readsMessages = (call, endpoint) =>
  endpoint.protocol === 'websocket' || endpoint.websocket_credential_rewrite || guardsCredential(call, endpoint)

/** The client's message as the server will see it. Throws where OpenShell closes the connection instead. */
function inspect(call, endpoint, path, data, isBinary) {
  if (isBinary) {
    if (guardsCredential(call, endpoint)) throw new Error('a binary frame at an endpoint with a credential')
    return data
  }
  if (endpoint.protocol === 'websocket' && !call.endpoints.some((each) => permits(each, 'WEBSOCKET_TEXT', path)))
    throw new Error('no rule permits text messages')
  if (endpoint.websocket_credential_rewrite) return swapInMessage(call, `${data}`)
  if (hasPlaceholder(`${data}`)) throw new Error('a placeholder at an endpoint that does not rewrite it')
  return data
}

/** Completes the upgrade on both sides, and passes messages on. What the server sends is never read. */
export function relayMessages({ call, endpoint, path, headers, port }, request, socket, head) {
  const own = Object.entries(headers).filter(([name]) => !/^(sec-websocket-|connection$|upgrade$)/.test(name))
  const server = new WebSocket(`ws://127.0.0.1:${port}${path}`, { headers: Object.fromEntries(own) })
  server.on('error', () => socket.destroy())
  server.on('open', () =>
    new WebSocketServer({ noServer: true }).handleUpgrade(request, socket, head, (client) => {
      const end = (peer) => (code, reason) => (NO_CODE.includes(code) ? peer.terminate() : peer.close(code, reason))
      server.on('close', end(client)).on('message', (data, binary) => client.send(data, { binary }))
      client.on('close', end(server)).on('error', () => server.terminate())
      client.on('message', (data, binary) => {
        try {
          if (client.readyState !== WebSocket.OPEN) return
          server.send(inspect(call, endpoint, path.split('?')[0], data, binary), { binary })
        } catch {
          client.close(POLICY_VIOLATION)
        }
      })
    }),
  )
}
