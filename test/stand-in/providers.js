import { createHash, hash, randomUUID } from 'node:crypto'
import { boundEndpointsOf, findClash, portsOf, profileOf, providersOf } from './endpoints.js'
import { EXISTS, fail, NOT_FOUND, PRECONDITION, refuse, refuseDeletion } from './errors.js'
import { records } from './records.js'
import { print } from './state.js'

/** The real one takes up to 10 s. */
const DELAY_MS = 1500

/** A sandbox's providers as its supervisor has them: a change arrives only after a delay. */
export const getVisibleProviders = (context, sandbox) =>
  sandbox.seen?.until > Date.now() ? sandbox.seen.providers : providersOf(context, sandbox)

/** Undefined unless the profile has `stable_placeholder`. It depends on the sandbox, the provider's id and the endpoints. */
export function getStableHandle(context, sandbox, provider, key) {
  const { credentials = [] } = profileOf(context, provider)
  if (!credentials.some((each) => each.stable_placeholder && each.env_vars?.includes(key))) return undefined
  const endpoints = boundEndpointsOf(context, sandbox, provider).map((each) => [each.host, portsOf(each)])
  return `s${hash('sha256', JSON.stringify([sandbox.id, provider.id, key, endpoints]))}`
}

/** The variables that a new process gets. */
export function placeholders(context, sandbox) {
  const { state, scope } = context
  const providers = getVisibleProviders(context, sandbox)
  // Any profile that comes or goes in the workspace renews them all.
  const revision = createHash('sha256')
    .update(JSON.stringify([providers, state.all(`${scope}/profiles`)]))
    .digest()
    .readUInt32LE()
  const variables = {}
  for (const provider of providers) {
    const { id, name, type, credentials } = provider
    // 0.1 withholds a credential that has no endpoint.
    if (context.modern && boundEndpointsOf(context, sandbox, provider).length === 0) continue
    for (const [key, value] of Object.entries(credentials)) {
      state.write(`placeholders/v${revision}_${key}`, { id, name, type, key, value })
      variables[key] =
        `openshell:resolve:env:${getStableHandle(context, sandbox, provider, key) ?? `v${revision}`}_${key}`
    }
  }
  return variables
}

export function providerCommands(context) {
  const { state, modern, scope, workspace, flags, flag, page, json } = context
  const { read, find, save, all } = records(context)
  const stored = (name) => state.read(`${scope}/providers/${name}`)
  const users = (name) => all().filter(({ attached }) => attached.includes(name))
  const lagging = (sandbox) => ({
    ...sandbox,
    seen: flag('--wait') ? undefined : { providers: providersOf(context, sandbox), until: Date.now() + DELAY_MS },
  })
  const credentials = () =>
    Object.fromEntries(
      (flags['--credential'] ?? []).map((pair) => {
        const [, key, value = process.env[key]] = /^([^=]*)(?:=(.*))?$/s.exec(pair)
        return [
          key,
          value || fail(`--credential ${key} requires local env var '${key}' to be set to a non-empty value`),
        ]
      }),
    )
  const shown = ({ name, type, credentials }) => ({ name, type, credential_keys: Object.keys(credentials) })

  /** 0.1 tells only the kind of a refusal, since its text might hold a secret. */
  const refuseChange = (change, code, message) =>
    modern ? fail(`provider ${change} failed (${code})`) : refuse(code, message)

  function reattach(change, name, edit) {
    const before = read(name) ?? refuseChange(`${change} lookup`, NOT_FOUND, 'sandbox not found')
    const sandbox = { ...lagging(before), attached: edit(before.attached) }
    const missing = sandbox.attached.find((provider) => !stored(provider))
    const fault = missing ? `provider '${missing}' not found` : findClash(context, sandbox)
    if (fault) refuseChange(change, PRECONDITION, fault)
    save(sandbox)
  }

  return {
    'provider list': () =>
      page(
        'providers',
        state
          .all(`${scope}/providers`)
          .map((each) => ({ ...shown(each), id: each.id, workspace, resource_version: each.version })),
      ),
    'provider create': () => {
      const [name, type] = [flag('--name'), flag('--type')]
      if (modern && !state.read(`${scope}/profiles/${type}`))
        fail(`provider profile '${type}' not found; import a matching profile before using this provider type`)
      if (stored(name)) refuse(EXISTS, 'provider already exists')
      state.write(`${scope}/providers/${name}`, {
        id: randomUUID(),
        name,
        type,
        version: 1,
        credentials: credentials(),
      })
    },
    'provider update': (name) => {
      const old = stored(name) ?? refuseChange('update', NOT_FOUND, 'provider not found')
      const updated = { ...old, version: old.version + 1, credentials: { ...old.credentials, ...credentials() } }
      users(name).map(lagging).forEach(save)
      state.write(`${scope}/providers/${name}`, updated)
    },
    'provider delete': (name) => {
      const names = users(name).map((sandbox) => sandbox.name)
      if (names.length > 0)
        refuseDeletion(context, 'provider', name, `provider '${name}' is attached to sandbox(es): ${names.join(', ')}`)
      print(stored(name) ? `✓ Deleted provider ${name}\n` : `! Provider ${name} not found\n`)
      state.remove(`${scope}/providers/${name}`)
    },

    'sandbox provider list': (name) => {
      const providers = providersOf(context, find(name)).map(shown)
      if (json) return page('providers', providers)
      if (providers.length === 0) return print(`No providers attached to sandbox ${name}.\n`)
      const header = modern ? 'NAME  TYPE' : '\x1b[1mNAME\x1b[0m  \x1b[1mTYPE\x1b[0m'
      const rows = providers.map((each) => `${each.name}  ${each.type}  ${each.credential_keys.length}  0\n`)
      print(`${header}  CREDENTIAL_KEYS  CONFIG_KEYS\n${rows.join('')}`)
    },
    'sandbox provider attach': (name, added) =>
      reattach('attachment', name, (names) => [...new Set([...names, added])]),
    'sandbox provider detach': (name, dropped) =>
      reattach('detachment', name, (names) => names.filter((each) => each !== dropped)),
  }
}
