// How a gateway joins a sandbox's policy with its providers' profiles, and which combinations it refuses.
export const portsOf = ({ port, ports }) => (ports?.length ? ports : [port])

/** `*` stays within one part, and `**` does not. */
export function globMatches(pattern, text, separator) {
  const wild = { '**': '.*', '*': `[^${separator}]*` }
  return new RegExp(`^${pattern.replace(/\*\*?|\W/g, (found) => wild[found] ?? `\\${found}`)}$`).test(text)
}

export const covers = (endpoint, host, port) =>
  portsOf(endpoint).includes(port) && globMatches(endpoint.host?.toLowerCase() ?? '**', host.toLowerCase(), '.')

const READS = ['GET', 'HEAD', 'OPTIONS']
const PRESETS = {
  rest: { 'read-only': READS, 'read-write': [...READS, 'POST', 'PUT', 'PATCH'] },
  websocket: { 'read-only': ['GET'], 'read-write': ['GET', 'WEBSOCKET_TEXT'] },
}

export function permits({ protocol, enforcement, access, rules = [] }, method, path) {
  if (!PRESETS[protocol] || enforcement !== 'enforce' || access === 'full') return true
  const matches = ({ allow }) => ['*', method].includes(allow.method) && globMatches(allow.path ?? '**', path, '/')
  return PRESETS[protocol][access]?.includes(method) ?? rules.some(matches)
}

const sharedPorts = (a, b) =>
  portsOf(a).filter(
    (port) => covers(b, a.host ?? '', port) || (portsOf(b).includes(port) && covers(a, b.host ?? '', port)),
  )

export const providersOf = ({ state, scope }, { attached }) =>
  attached.flatMap((name) => state.read(`${scope}/providers/${name}`) ?? [])

export const profileOf = ({ state, scope, draft }, { type }) =>
  draft?.id === type ? draft : (state.read(`${scope}/profiles/${type}`) ?? {})

/** Where a provider's credentials may go: its profile's endpoints, or else the policy's that are bound to it. */
export function boundEndpointsOf(world, sandbox, provider) {
  const { endpoints = [] } = profileOf(world, provider)
  return endpoints.length > 0
    ? endpoints
    : endpointsOf(sandbox.policy).filter((each) => each.credential_binding?.provider === provider.name)
}

/** The number of literal characters in a path pattern. Of the endpoints that match a request, the highest is used. */
export const getSpecificity = ({ path = '' }) => path.replaceAll('*', '').length

/** 0.1 always adds a rule for each provider, and 0.0 with a setting. A gateway-wide policy takes the place of all. */
export function effectivePolicy(world, sandbox) {
  const { settings, modern } = world
  if (settings.globalPolicy) return settings.globalPolicy
  const joined = modern || settings.providers_v2_enabled ? providersOf(world, sandbox) : []
  const rules = joined.map((provider) => {
    const name = `_provider_${provider.name.replace(/\W/g, '_')}`
    const { endpoints, binaries = [] } = profileOf(world, provider)
    return [name, { name, endpoints, binaries: binaries.map((each) => ({ path: each.path ?? each })) }]
  })
  return { ...sandbox.policy, network_policies: { ...sandbox.policy?.network_policies, ...Object.fromEntries(rules) } }
}

export const endpointsOf = ({ network_policies: rules = {} }) =>
  Object.entries(rules).flatMap(([rule, { endpoints = [], binaries = [] }]) =>
    endpoints.map((endpoint, index) => ({ ...endpoint, rule, index, grants: binaries.length > 0 })),
  )

const ofConnection = ({ protocol, tls, allowed_ips = [] }) => ({
  transparent_tcp_eligible: protocol === 'tcp',
  tls: tls === 'skip' ? 'skip' : 'auto',
  allowed_ips: [...allowed_ips].sort(),
})
const ofRequest = (endpoint) => ({
  protocol: endpoint.protocol ?? '',
  enforcement: endpoint.enforcement ?? 'audit',
  allow_encoded_slash: endpoint.allow_encoded_slash ?? false,
  websocket_credential_rewrite: endpoint.websocket_credential_rewrite ?? false,
  request_body_credential_rewrite: endpoint.request_body_credential_rewrite ?? false,
})
export const isInspected = ({ protocol }) => Boolean(protocol) && protocol !== 'tcp'
const shapesRequests = (endpoint) => isInspected(endpoint) || endpoint.tls || endpoint.allowed_ips?.length > 0

function disagreement(a, b) {
  const ports = sharedPorts(a, b)
  const compete = shapesRequests(a) && shapesRequests(b) && (a.path ?? '') === (b.path ?? '')
  const [left, right] = [a, b].map((each) => ({ ...ofConnection(each), ...(compete && ofRequest(each)) }))
  const conflicts = Object.keys(left)
    .map((key) => [key, JSON.stringify(left[key]), JSON.stringify(right[key])])
    .flatMap(([key, one, other]) => (one === other ? [] : `${key}=${one} vs ${other}`))
  if (ports.length === 0 || conflicts.length === 0) return []
  const [first, second] = [a, b].map((each) => `'${each.rule}' endpoint[${each.index}] (${each.host}:${portsOf(each)})`)
  return `network policies ${first} and ${second} overlap on port(s) ${ports} with conflicting metadata: ${conflicts.join('; ')}`
}

/** Why the gateway refuses this policy with these providers, if it does. */
export function findClash(world, sandbox, { isOffline = false } = {}) {
  const providers = providersOf(world, sandbox)
  const owners = {}
  for (const { name, credentials } of providers) {
    for (const key of Object.keys(credentials)) {
      if (owners[key])
        return `credential env key '${key}' is provided by both provider '${owners[key]}' and provider '${name}'`
      owners[key] = name
    }
  }

  const endpoints = endpointsOf(effectivePolicy(world, sandbox))
  const detached = endpoints
    .map((each) => each.credential_binding?.provider)
    .find((name) => name && !sandbox.attached.includes(name))
  if (detached && !isOffline)
    return `credential_binding references provider '${detached}', but that provider is not attached to the sandbox`

  const bound = providers.flatMap((provider) => boundEndpointsOf(world, sandbox, provider))
  const blind = endpoints
    .filter((each) => (!each.protocol || each.tls === 'skip') && !each.allow_uninspected_credentials)
    .find((each) => bound.some((other) => sharedPorts(each, other).length > 0))
  if (blind) {
    const where = `'${blind.host}:${portsOf(blind)[0]}' in rule '${blind.rule}'`
    return `credentialed endpoint ${where} uses ${blind.protocol ? 'tls: skip' : 'L4-only'}; configure L7 inspection or explicitly set allow_uninspected_credentials: true`
  }

  const found = endpoints.flatMap((a, index) => endpoints.slice(index + 1).flatMap((b) => disagreement(a, b)))
  return found.length > 0 ? ['network endpoint ambiguity validation failed:', ...found].join('\n') : undefined
}
