// Puts secrets in place of their placeholders, where the credential's profile lets them go.
import { boundEndpointsOf, covers, profileOf, providersOf } from './endpoints.js'
import { getStableHandle, getVisibleProviders } from './providers.js'

const PLACEHOLDER =
  /(?:openshell(?::|%3A)resolve(?::|%3A)env(?::|%3A)|[a-z]+-OPENSHELL-RESOLVE-ENV-)((?:v\d+|s[\da-f]{64})_\w+)/g

/** An answer of the proxy's own, in place of the server's. */
export class Denial extends Error {
  constructor(status, error, engine = 'credential-binding', logLine?) {
    super(error)
    Object.assign(this, { status, engine, logLine })
  }
}

/** A credential that declares no place may go in Authorization. One in a body or a message needs only the endpoint's flag. */
function isDeclared({ auth_style: style, header_name, query_param, path_template }, { header, query, path }) {
  if (header)
    return (
      header ===
      (['bearer', 'header'].includes(style)
        ? header_name.toLowerCase()
        : !style || style === 'basic'
          ? 'authorization'
          : '')
    )
  if (query) return style === 'query' && query === query_param
  if (!path) return true
  if (style === 'path_subtree') return `${path}/`.startsWith(`${path_template}/`) && !path.includes('%')
  return style === 'path' && path === path_template
}

/** The secret behind a placeholder. A stable one has the current value, and a revision's the value that it was made for. */
function resolveSecret({ deps, sandbox }, token) {
  const [, handle, key] = /^([^_]+)_(.*)/.exec(token)
  const provider = getVisibleProviders(deps, sandbox).find(({ credentials = {} }) => key in credentials)
  const stableHandle = provider && getStableHandle(deps, sandbox, provider, key)
  if (stableHandle) return handle === stableHandle ? { ...provider, key, value: provider.credentials[key] } : undefined
  const secret = deps.state.read(`placeholders/${token}`)
  const isAttached = providersOf(deps, sandbox).some(({ name, id }) => name === secret?.name && id === secret.id)
  return isAttached || !deps.modern ? secret : undefined
}

/** From 0.1.15, every endpoint that matches a request must opt in to a credential without TLS. */
const permitsTransport = ({ deps, isTls, endpoints }) =>
  isTls || !deps.since(15) || endpoints.every((endpoint) => endpoint.allow_plaintext_credentials)

/** Throws a Denial if a body that is not rewritten holds an unresolvable placeholder of one of the sandbox's variables. */
export function checkBody(call, method, body) {
  const variables = providersOf(call.deps, call.sandbox).flatMap(({ credentials = {} }) => Object.keys(credentials))
  const isStale = ([, token]) => variables.includes(token.replace(/^[^_]+_/, '')) && !resolveSecret(call, token)
  if (!body.toString().matchAll(PLACEHOLDER).some(isStale)) return
  const target = `${call.host}:${call.port}`
  const logLine = `NET:TRAFFIC [HIGH] DENIED ${target} [reason:${method} request body credential traffic denied for ${target}]`
  throw new Denial(403, 'credential_placeholder_in_request_body', '', logLine)
}

const swapperOf =
  (call) =>
  (text, place, encode = (value) => value) =>
    text.replace(PLACEHOLDER, (placeholder, token) => {
      const { deps, sandbox, host, port } = call
      if (deps.settings.broken === 'placeholder') return placeholder
      const secret = resolveSecret(call, token)
      if (!secret || !permitsTransport(call)) throw new Denial(500, 'credential_unavailable')
      if (place.path && token.startsWith('s')) throw new Denial(500, 'credential_unavailable')
      const { credentials = [] } = profileOf(deps, secret)
      if (!boundEndpointsOf(deps, sandbox, secret).some((each) => covers(each, host, port)))
        throw new Denial(403, 'credential_endpoint_mismatch')
      const declared = credentials.find(({ env_vars }) => env_vars?.includes(secret.key)) ?? {}
      if (deps.since(8) && !isDeclared(declared, place)) throw new Denial(403, 'credential_placement_mismatch')
      return encode(secret.value)
    })

export const hasPlaceholder = (text) => text.search(PLACEHOLDER) >= 0

/** Gives a WebSocket's text message as the server will see it, or throws a Denial. */
export const swapInMessage = (call, text) => swapperOf(call)(text, {})

/** Gives the request as the server will see it, or throws a Denial. */
export function swapCredentials(call, { url, headers, body }) {
  const swap = swapperOf(call)
  const inHeader = ([header, value]) => [
    header,
    swap(`${value}`, { header }).replace(/(?<=^Basic )\S+/, (pair) =>
      btoa(swap(Buffer.from(pair, 'base64').toString('latin1'), { header })),
    ),
  ]
  const path = swap(url.pathname, { path: url.pathname.replace(PLACEHOLDER, '{credential}') })
  const query = url.search.replace(/([^?&=]+)=[^&]*/g, (pair, name) => swap(pair, { query: name }, encodeURIComponent))
  const swapped = { path: path + query, headers: Object.fromEntries(Object.entries(headers).map(inHeader)), body }

  const type = headers['content-type']?.split(';')[0] ?? ''
  const form = type === 'application/x-www-form-urlencoded'
  if (body && (form || type === 'application/json' || type.startsWith('text/'))) {
    swapped.body = Buffer.from(swap(body.toString(), {}, form ? encodeURIComponent : undefined))
    swapped.headers['content-length'] = swapped.body.length
    delete swapped.headers['transfer-encoding']
  }
  return swapped
}
