// Reading a policy file into the form that the gateway gives back, and the policy commands.
import { effectivePolicy, findClash, portsOf } from './endpoints.js'
import { fail, INVALID, PRECONDITION, refuse } from './errors.js'
import { records } from './records.js'
import { print, readDocument } from './state.js'

const FIELDS = `host path port ports protocol tls enforcement access rules deny_rules allowed_ips allow_encoded_slash
  websocket_credential_rewrite request_body_credential_rewrite allow_uninspected_credentials persisted_queries
  graphql_persisted_queries graphql_max_body_bytes credential_signing signing_service signing_region credential_binding
  json_rpc mcp`.split(/\s+/)
/** The patch release of 0.1 that added each field. */
const FIELDS_SINCE = { forward_request_id: 13, forward_trace_context: 13, allow_plaintext_credentials: 15 }
const MODES = { tls: ['skip'], enforcement: ['enforce', 'audit'], access: ['read-only', 'read-write', 'full'] }

/** What is wrong with an endpoint of a policy or a profile. 0.0 takes any word as a mode. */
export function endpointFault({ modern, since }, endpoint) {
  const isKnown = (field) => FIELDS.includes(field) || since(FIELDS_SINCE[field])
  const unknown = Object.keys(endpoint).find((field) => !isKnown(field))
  if (unknown) return `unknown field \`${unknown}\``
  if (!modern) return endpoint.mcp?.versions && 'unknown field `versions`'
  const mode = Object.keys(MODES).find((each) => endpoint[each] && !MODES[each].includes(endpoint[each]))
  const advice = mode === 'tls' ? '; omit the field to keep automatic TLS termination' : ''
  return mode && `unknown ${mode} value '${endpoint[mode]}'${advice}`
}

const isEmpty = (value) => !value || (typeof value === 'object' && Object.keys(value).length === 0)
const pruned = (object) => Object.fromEntries(Object.entries(object).filter(([, value]) => !isEmpty(value)))

function normalEndpoint({ modern }, endpoint) {
  const ports = portsOf(endpoint)
  const normal = { ...endpoint, port: ports.length === 1 && ports[0], ports: ports.length > 1 && ports }
  if (endpoint.protocol !== 'mcp') return pruned(normal)

  const matcher = ({ params: { name, ...params } = {}, ...rule }) => {
    const tool = name ?? rule.tool
    const implied = tool
      ? rule.method === 'tools/call' && endpoint.mcp?.allow_all_known_mcp_methods
      : rule.method === '*'
    return pruned({ ...rule, method: !implied && rule.method, tool, params })
  }
  return pruned({
    ...normal,
    mcp: modern ? { ...endpoint.mcp, versions: endpoint.mcp?.versions?.toSorted() ?? ['2025-11-25'] } : endpoint.mcp,
    rules: endpoint.rules?.map(({ allow }) => ({ allow: matcher(allow) })),
    deny_rules: endpoint.deny_rules?.map(matcher),
  })
}

export function readPolicy(context, file = context.flag('--policy')) {
  const { network_policies: given = {}, ...policy } = readDocument(file)
  const rules = Object.entries(given).map(([key, { name = key, endpoints = [], binaries }]) => {
    if (key.startsWith('_provider_')) refuse(INVALID, `network_policies key '${key}' uses reserved '_provider_' prefix`)
    for (const [index, endpoint] of endpoints.entries()) {
      const fault = endpointFault(context, endpoint)
      if (fault) fail(`failed to parse sandbox policy YAML\nnetwork policy '${key}': endpoint ${index}: ${fault}`)
    }
    return [key, pruned({ name, endpoints: endpoints.map((each) => normalEndpoint(context, each)), binaries })]
  })
  return { ...policy, ...pruned({ network_policies: Object.fromEntries(rules) }) }
}

export function policyCommands(context) {
  const { state, settings, flag } = context
  const { find, save } = records(context)
  return {
    'policy lint': (file) => {
      const policy = readPolicy(context, file)
      const { read_only = [], read_write = [] } = policy.filesystem_policy ?? {}
      const pathCount = read_only.length + read_write.length
      if (pathCount > 256) fail(`policy is invalid:\n- too many filesystem paths (${pathCount} > 256)`)
      const clash = findClash(context, { policy, attached: [] }, { isOffline: true })
      if (clash) fail(`policy is invalid:\n- ${clash}`)
    },

    'policy get': (name) => {
      const sandbox = find(name)
      if (flag('--rev')) return print({ status: 'failed', load_error: sandbox.policyLoadError })
      const policy = flag('--base') ? (settings.globalPolicy ?? sandbox.policy) : effectivePolicy(context, sandbox)
      const source = settings.globalPolicy ? 'global' : 'sandbox'
      const facts = { scope: 'sandbox', sandbox: name, status: 'effective', policy_source: source }
      print(flag('--base') || flag('--full') ? { ...facts, policy } : facts)
    },

    'policy set': (name) => {
      const policy = readPolicy(context)
      if (flag('--global')) return state.configure({ globalPolicy: policy })
      const sandbox = find(name)
      if (settings.globalPolicy)
        refuse(PRECONDITION, 'policy is managed globally; delete global policy before sandbox policy update')
      for (const list of ['read_only', 'read_write']) {
        const lost = sandbox.policy.filesystem_policy?.[list]?.find(
          (path) => !policy.filesystem_policy?.[list]?.includes(path),
        )
        if (lost) refuse(INVALID, `filesystem ${list} path '${lost}' cannot be removed on a live sandbox`)
      }
      const clash = findClash(context, { ...sandbox, policy })
      if (clash) refuse(PRECONDITION, clash)
      const enforced = settings.broken === 'policy' ? (sandbox.enforced ?? sandbox.policy) : undefined
      save({ ...sandbox, policy, enforced, policyLoadError: undefined })
    },

    'policy delete': () => state.configure({ globalPolicy: undefined }),
  }
}
