// What the stand-in's proxy does to a WebSocket, asked with no code of sandkeeper's.
import { once } from 'node:events'
import { request } from 'node:http'
import { describe, expect, onTestFinished, test } from 'vitest'
import { WebSocket, WebSocketServer } from 'ws'
import { folderWith } from '../support/folder.ts'
import { serve } from '../support/net.ts'
import { VERSIONS } from './index.ts'
import { startProxy } from './proxy.ts'
import { stateIn } from './state.js'

const HOST = 'host.openshell.internal'
const LOGIN = '{"token":"openshell:resolve:env:v1_TOKEN"}'
const SOCKET = { protocol: 'websocket', access: 'full', enforcement: 'enforce' }
const FLAGGED = { ...SOCKET, websocket_credential_rewrite: true }

/** A sandbox with one endpoint, at a server that repeats each message, and a credential that may be bound to it. */
async function setUp(version, terms, isBound = true) {
  const server = await serve(() => [200, 'served'])
  new WebSocketServer({ server: server.server }).on('connection', (socket) =>
    socket.on('message', (data) => socket.send(`${data}`)),
  )
  const endpoint = { host: HOST, port: server.port, allow_plaintext_credentials: true, ...terms }
  const policy = { network_policies: { own: { endpoints: [endpoint], binaries: [{ path: '/x' }] } } }
  const state = stateIn(folderWith())
  const scope = 'gateways/lab/default'
  state.write('settings.json', { version })
  state.write(`${scope}/sandboxes/a`, { id: 'id', attached: ['bot'], policy })
  state.write(`${scope}/providers/bot`, { name: 'bot', type: 'bot' })
  state.write(`${scope}/profiles/bot`, { endpoints: [isBound ? endpoint : { ...endpoint, host: 'other.test' }] })
  state.write('placeholders/v1_TOKEN', { name: 'bot', type: 'bot', key: 'TOKEN', value: 'real' })
  const proxy = await startProxy(state, {})
  onTestFinished(() => proxy.close().then(server.close))
  const tunnel = async () => {
    const headers = { 'proxy-authorization': `Basic ${btoa('id:x')}` }
    const asked = request({
      host: '127.0.0.1',
      port: proxy.port,
      method: 'CONNECT',
      path: `${HOST}:${server.port}`,
      headers,
    })
    return (await once(asked.end(), 'connect'))[1]
  }
  return { tunnel, url: `ws://${HOST}:${server.port}/` }
}

describe.each(Object.values(VERSIONS))('on %s', (version) => {
  test.each([
    ['a placeholder at a flagged endpoint', FLAGGED, true, LOGIN, '{"token":"real"}'],
    ['a placeholder without the flag', SOCKET, true, LOGIN, 1008],
    ["a placeholder at another host than the credential's", FLAGGED, false, LOGIN, 1008],
    ["a binary frame at the credential's host", FLAGGED, true, Buffer.from('x'), 1008],
    ['text under read-only access', { ...FLAGGED, access: 'read-only' }, true, 'x', 1008],
    ['a placeholder on a connection that is not inspected', {}, false, LOGIN, LOGIN],
  ])('%s', async (_, terms, isBound, message, outcome) => {
    const { tunnel, url } = await setUp(version, terms, isBound)
    const socket = await tunnel()
    const client = new WebSocket(url, { createConnection: () => socket })
    await once(client, 'open')
    client.send(message)
    const [answer] = await Promise.race([once(client, 'message'), once(client, 'close')])
    client.terminate()
    expect(`${answer}`).toBe(`${outcome}`)
  })

  test('a REST endpoint refuses an upgrade from 0.1.8', async () => {
    const { tunnel, url } = await setUp(version, { ...SOCKET, protocol: 'rest' })
    const socket = await tunnel()
    const client = new WebSocket(url, { createConnection: () => socket })
    const outcome = await once(client, 'open').then(
      () => 'open',
      ({ message }) => message,
    )
    client.terminate()
    expect(outcome).toBe(version.startsWith('0.0') ? 'open' : 'Unexpected server response: 403')
  })

  test('a websocket endpoint refuses a request that is no upgrade', async () => {
    const socket = await (await setUp(version, FLAGGED)).tunnel()
    const [{ statusCode }] = await once(request({ createConnection: () => socket }).end(), 'response')
    expect(statusCode).toBe(403)
  })
})
