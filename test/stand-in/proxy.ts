import { once } from 'node:events'
import { appendFileSync, readFileSync } from 'node:fs'
import { createServer, request as send } from 'node:http'
import { connect } from 'node:net'
import { pipeline } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import { TLSSocket } from 'node:tls'
import { covers, effectivePolicy, endpointsOf, getSpecificity, globMatches, isInspected, permits } from './endpoints.js'
import { worldOf } from './state.js'
import { checkBody, Denial, swapCredentials } from './swap.ts'
import { readsMessages, relayMessages } from './websocket.ts'

const MAX_REWRITTEN_BODY = 256 << 10
const UPGRADE_REFUSAL =
  'HTTP upgrade is not supported for REST endpoints; use a separate protocol: websocket endpoint with explicit message rules'

/** The inspected endpoints for a request, most specific first. From 0.1.15 a WebSocket endpoint takes only upgrades. */
const selectEndpoints = ({ deps, endpoints }, path, isUpgrade) =>
  endpoints
    .filter((each) => isInspected(each) && globMatches(each.path || '**', path, '/'))
    .filter(({ protocol }) => protocol !== 'websocket' || isUpgrade || !deps.since(15))
    .toSorted((a, b) => getSpecificity(b) - getSpecificity(a))

/**
 * Stands in for OpenShell's proxy: admits what the policy names, and swaps placeholders for their secrets.
 * It goes nowhere but to loopback. `routes` maps a public host to the port of its mock, which speaks plain HTTP.
 * It cannot tell which program calls, so any rule with a binary admits them all.
 */
export async function startProxy(state, tls) {
  const routes = {}
  const tunnels = new WeakMap()
  const sockets = new Set()

  function* everySandbox() {
    for (const gateway of state.names('gateways')) {
      for (const workspace of state.names(`gateways/${gateway}`).filter((name) => name !== 'since')) {
        const deps = worldOf(state, gateway, workspace)
        for (const sandbox of state.all(`${deps.scope}/sandboxes`)) yield { deps, sandbox }
      }
    }
  }

  /** The sandbox that calls, with the endpoints that admit it to the host. Undefined if there are none. */
  function admit({ login = '', host, port, isTls }) {
    const [id] = Buffer.from(login.replace('Basic ', ''), 'base64').toString().split(':')
    const { deps, sandbox } = [...everySandbox()].find((each) => each.sandbox.id === id) ?? {}
    if (!sandbox) return undefined
    const log = (line) => appendFileSync(state.path(`${id}.log`), `[1.000] [sandbox] [OCSF ] [ocsf] ${line}\n`)
    const policy = effectivePolicy(deps, { ...sandbox, policy: sandbox.enforced ?? sandbox.policy })
    const endpoints = endpointsOf(policy).filter((each) => each.grants && covers(each, host, port))
    const target = host === 'host.openshell.internal' ? port : routes[host]
    if (endpoints.length > 0) return { deps, sandbox, host, port, isTls, endpoints, target, log }

    if (deps.modern) log(`NET:REFUSE [MED] DENIED ${host} [reason:policy_dns_ineligible]`)
    const [pid, why] = deps.modern ? [0, 'reason:transparent_tcp_policy_denied'] : [7, 'policy:- engine:opa']
    log(`NET:OPEN [MED] DENIED /usr/bin/curl(${pid}) -> ${host}:${port} [${why}]`)
    return undefined
  }

  /** The request to pass on, or a Denial. A body is read only where it is rewritten or checked. */
  async function inspect(request) {
    const { 'proxy-authorization': login, ...headers } = request.headers
    const url = new URL(request.url, 'http://tunnel')
    const call = admit(tunnels.get(request.socket) ?? { login, host: url.hostname, port: Number(url.port || 80) })
    if (!call) throw new Denial(403, 'policy_denied')
    const inspected = selectEndpoints(call, url.pathname, request.upgrade)
    const endpoint = inspected[0] ?? call.endpoints[0]
    try {
      const slashRefused = !endpoint.allow_encoded_slash && (call.deps.modern || inspected.length > 0)
      if (slashRefused && /%2f/i.test(url.pathname))
        throw new Denial(403, "request-target contains an encoded '/' (%2F)", 'l7')
      if (endpoint.protocol === 'rest' && request.upgrade && call.deps.since(8)) {
        const context = `[policy:${endpoint.rule} engine:l7] [reason:${UPGRADE_REFUSAL}]`
        throw new Denial(
          403,
          'unsupported_l7_protocol',
          '',
          `NET:OPEN [MED] DENIED ${call.host}:${call.port} ${context}`,
        )
      }
      const isUnmatched = inspected.length === 0 && call.endpoints.some(isInspected)
      if (isUnmatched || (endpoint.protocol === 'websocket' && !request.upgrade))
        throw new Denial(403, 'policy_denied', 'l7')
      if (inspected.length > 0 && !inspected.some((each) => permits(each, request.method, url.pathname)))
        throw new Denial(403, 'policy_denied', 'l7')
      const body = endpoint.request_body_credential_rewrite ? await buffer(request) : undefined
      if (body?.length > MAX_REWRITTEN_BODY) throw new Error('the body is too large to rewrite')
      const swapped = swapCredentials(call, { url, headers, body })
      if (
        call.deps.modern &&
        !body &&
        !request.upgrade &&
        !endpoint.allow_uninspected_credentials &&
        inspected.length > 0
      ) {
        swapped.body = await buffer(request)
        checkBody(call, request.method, swapped.body)
      }
      if (!call.target) throw new Denial(502, 'upstream_unreachable', '')
      return { ...swapped, call, endpoint, host: '127.0.0.1', port: call.target, method: request.method }
    } catch (error) {
      const what = `${request.method} http://${call.host}:${call.port}${url.pathname}`
      const why = `[policy:${endpoint.rule} engine:${error.engine}] [reason:${error.message}]`
      if (error.logLine) call.log(error.logLine)
      else if (error.engine) call.log(`HTTP:${request.method} [MED] DENIED ${what} ${why}`)
      throw error
    }
  }

  const join = (socket, port) => {
    const upstream = connect(port, '127.0.0.1')
    pipeline(socket, upstream, socket, () => {})
    return upstream
  }

  const server = createServer((request, response) =>
    inspect(request).then(
      ({ body, call, endpoint, ...options }) => {
        const onward = send({ ...options, agent: false }, (answer) =>
          pipeline(answer, response.writeHead(answer.statusCode, answer.headers), () => {}),
        ).on('error', () => response.destroy())
        if (body) onward.end(body)
        else request.pipe(onward)
      },
      ({ status, message }) =>
        status
          ? response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ error: message }))
          : response.destroy(),
    ),
  )

  server.on('upgrade', (request, socket, head) =>
    inspect(request).then(
      (passed) => {
        if (readsMessages(passed.call, passed.endpoint)) return relayMessages(passed, request, socket, head)
        const { method, path, headers, port } = passed
        const lines = [`${method} ${path} HTTP/1.1`, ...Object.entries(headers).map((pair) => pair.join(': '))]
        join(socket, port).write(Buffer.concat([Buffer.from(`${lines.join('\r\n')}\r\n\r\n`), head]))
      },
      ({ status = 502 }) => socket.end(`HTTP/1.1 ${status} Refused\r\n\r\n`),
    ),
  )

  server.on('connect', ({ url, headers }, socket) => {
    const [host, port] = url.split(':')
    const tunnel = { login: headers['proxy-authorization'], host, port: Number(port), isTls: port === '443' }
    const call = admit(tunnel)
    if (!call) return socket.end('HTTP/1.1 403 Forbidden\r\n\r\n')
    socket.write('HTTP/1.1 200 Connection Established\r\n\r\n')
    const secure = port === '443' && tls.cert
    const inner = secure
      ? new TLSSocket(socket, { isServer: true, key: readFileSync(tls.key), cert: readFileSync(tls.cert) })
      : socket
    if (call.target && call.endpoints.some((each) => each.tls === 'skip' || each.protocol === 'tcp'))
      return join(inner, call.target)
    tunnels.set(inner, tunnel)
    server.emit('connection', inner)
  })

  server.on('connection', (socket) =>
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket))),
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const close = () =>
    new Promise((resolve) => {
      server.close(resolve)
      for (const socket of sockets) socket.destroy()
    })
  return { port: server.address().port, routes, close }
}
