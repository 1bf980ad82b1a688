import { findClash, providersOf } from './endpoints.js'
import { ABORTED, fail, NOT_FOUND, refuse, refuseDeletion, warn } from './errors.js'
import { endpointFault } from './policies.js'
import { records } from './records.js'
import { print, readDocument } from './state.js'

/** The field that each style of credential needs. */
const NEEDS = {
  '': undefined,
  basic: undefined,
  bearer: 'header_name',
  header: 'header_name',
  query: 'query_param',
  path: 'path_template',
  path_subtree: 'path_template',
}

function* credentialFaults({ since }, credential) {
  const { name, auth_style: style = '' } = credential
  const needed = NEEDS[style]
  if ('stable_placeholder' in credential && !since(4))
    yield ['stable_placeholder', 'unknown field `stable_placeholder`']
  if (!name) yield ['name', 'credential name is required']
  if (!(style in NEEDS) || (style === 'path_subtree' && !since(10)))
    yield ['auth_style', `unsupported auth_style: ${style}`]
  else if (needed && !credential[needed]) yield [needed, `${needed} is required for ${style} auth`]
  else if (needed === 'path_template' && credential[needed].split('{credential}').length !== 2)
    yield [needed, 'path_template should contain {credential} exactly once']
}

function* profileFaults(context, { id, display_name, credentials = [], endpoints = [] }) {
  if (display_name === undefined) yield ['file', 'missing field `display_name`']
  if (!/^[a-z0-9]+(-[a-z0-9]+)*$/.test(id ?? ''))
    yield ['id', "provider profile id must be lowercase kebab-case using only a-z, 0-9, and '-'"]
  for (const credential of credentials)
    for (const [field, message] of credentialFaults(context, credential)) yield [`credentials.${field}`, message]

  const twice = (all) => all.filter((each, index) => all.indexOf(each) !== index)
  for (const name of twice(credentials.map((each) => each.name)))
    yield ['credentials.name', `duplicate credential name: ${name}`]
  for (const name of twice(credentials.flatMap((each) => each.env_vars ?? [])))
    yield ['credentials.env_vars', `duplicate credential env var '${name}'`]

  for (const [index, endpoint] of endpoints.entries()) {
    const { protocol, tls, access, rules, allow_uninspected_credentials: blind } = endpoint
    const faults = [
      endpointFault(context, endpoint),
      ['rest', 'websocket'].includes(protocol) &&
        !access &&
        !rules &&
        'protocol requires rules or access to define allowed traffic',
      credentials.length > 0 &&
        (!protocol || tls === 'skip') &&
        !blind &&
        'credentialed endpoint requires L7 inspection',
    ]
    for (const fault of faults.filter(Boolean)) yield [`endpoints[${index}]`, fault]
  }
}

export function profileCommands(context) {
  const { state, modern, scope, flag } = context
  const file = flag('-f') ?? flag('--file')
  const stored = (id) => state.read(`${scope}/profiles/${id}`)
  const find = (id) => stored(id) ?? refuse(NOT_FOUND, 'provider profile not found')
  const users = (id) =>
    records(context)
      .all()
      .filter((sandbox) => providersOf(context, sandbox).some(({ type }) => type === id))

  /** Stores the file's profile, unless it has faults of its own or `moreFaults` gives some. */
  function store(verb, moreFaults) {
    const profile = readDocument(file)
    const faults = /\.(json|ya?ml)$/.test(file)
      ? [...profileFaults(context, profile), ...moreFaults(profile)]
      : [['file', 'unsupported provider profile file format']]
    if (faults.length > 0) {
      warn('Provider profile diagnostics:')
      for (const [field, message] of faults) warn(`  error ${file} profile=${profile.id} field=${field} ${message}`)
      fail(`provider profile ${verb} failed`)
    }
    const version = stored(profile.id)?.resource_version ?? 0
    if (version && version !== profile.resource_version)
      refuse(ABORTED, `provider profile was modified concurrently (current resource_version: ${version})`)
    state.write(`${scope}/profiles/${profile.id}`, { ...profile, resource_version: version + 1 })
  }

  /** A profile reads back with its defaults filled in. */
  const exported = ({ credentials = [], ...profile }) => ({
    description: '',
    category: 'other',
    binaries: [],
    ...profile,
    credentials: credentials.map((each) => ({
      required: false,
      auth_style: '',
      header_name: '',
      query_param: '',
      ...each,
    })),
  })

  return {
    'provider list-profiles': () => print(state.all(`${scope}/profiles`).map(exported)),
    'provider profile export': (id) => print(exported(find(id))),

    'provider profile import': () =>
      store('import', ({ id }) => (stored(id) ? [['id', `custom provider profile '${id}' already exists`]] : [])),

    'provider profile update': (id) =>
      store('update', function* (draft) {
        if (draft.id !== id)
          yield ['id', `provider profile update target '${id}' does not match payload id '${draft.id}'`]
        if (!stored(id)) yield ['id', `custom provider profile '${id}' does not exist`]
        if (!draft.resource_version)
          yield ['resource_version', 'custom provider profile update requires a non-zero resource_version']
        for (const sandbox of users(id)) {
          const clash = findClash({ ...context, draft }, sandbox)
          if (clash)
            yield [
              'endpoints',
              `update would create ambiguous network endpoints on sandbox '${sandbox.name}': ${clash}`,
            ]
        }
      }),

    'provider profile delete': (id) => {
      if (modern && !stored(id)) return print(`! Provider profile ${id} not found\n`)
      const names = users(find(id).id).map(({ name }) => name)
      if (names.length > 0)
        refuseDeletion(
          context,
          'provider profile',
          id,
          `provider profile '${id}' is in use by sandboxes: ${names.join(', ')}`,
        )
      state.remove(`${scope}/profiles/${id}`)
    },
  }
}
