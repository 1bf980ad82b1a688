import { fail } from './errors.js'
import { print, timestamp } from './state.js'

const LOGIN_FAULTS = {
  expired: 'OIDC token refresh failed: invalid_grant\ncached OIDC token has expired',
  missing: 'OIDC credentials are missing',
}

/** What comes before every call to a gateway. */
export function reach({ state, settings, gateway, scope }) {
  if (!settings.gateways.includes(gateway)) fail(`Unknown gateway '${gateway}'.`)
  if (settings.login) fail(`${LOGIN_FAULTS[settings.login]}; run \`openshell gateway login ${gateway}\``)
  if (settings.down?.includes(gateway)) fail('transport error\ntcp connect error\nConnection refused (os error 111)')
  for (const { name, goneAt } of state.all(`${scope}/sandboxes`))
    if (goneAt < Date.now()) state.remove(`${scope}/sandboxes/${name}`)
}

export function gatewayCommands({ state, settings, gateway, workspace, flag, page }) {
  const version = settings.gatewayVersion ?? settings.version
  return {
    status: () => {
      if (!settings.gateways.includes(gateway)) print({ status: 'not_configured' })
      else if (settings.down?.includes(gateway)) print({ gateway, status: 'disconnected', error: 'transport error' })
      else print({ gateway, status: 'connected', version })
    },
    'gateway list': () =>
      print(
        settings.gateways.map((name) => ({
          name,
          active: name === settings.selected,
          is_remote: settings.remote === name,
        })),
      ),
    'gateway info': () => {
      if (settings.admin === false) fail('gateway info requires admin privileges')
      print({ gateway, status: 'healthy', version, compute_drivers: [{ name: settings.driver }] })
    },
    'workspace list': () => {
      const since = state.read(`gateways/${gateway}/since`) ?? settings.since
      const names = [...new Set(['default', workspace])]
      page(
        'workspaces',
        names.map((name) => ({ name, id: `${name}-${since}`, status: 'Active', created_at: timestamp(since) })),
      )
    },
    'settings set': () => state.configure({ [flag('--key')]: flag('--value') === 'true' }),
  }
}
