import type { ChannelSupport } from '../../shared/channels.ts'
import type { Rendered, Settings } from '../../shared/definition.ts'

const TELEGRAM_URLS = ['platforms', 'telegram', 'extra']

/** These admit people on every channel. */
const GATEWAY_VARIABLES = ['GATEWAY_ALLOW_ALL_USERS', 'GATEWAY_ALLOWED_USERS']

/** Values that admit nobody. They are set, since Hermes fills an unset variable from a top-level key of config.yaml. */
const CLOSED_FOR_DISCORD = {
  DISCORD_ALLOW_ALL_USERS: 'false',
  DISCORD_ALLOWED_ROLES: '',
  DISCORD_ALLOW_BOTS: 'none',
  GATEWAY_ALLOW_ALL_USERS: 'false',
  GATEWAY_ALLOWED_USERS: '',
}

/** Adds to `out` what connects Hermes to the channels, and what limits who may talk to it. */
export function renderChannels(out: Rendered, channels: Settings['channels']): void {
  const env: Rendered['env'] = channels.discord?.allowAll === false ? { ...CLOSED_FOR_DISCORD } : {}
  const unset: string[] = []
  for (const [name, access] of Object.entries(channels)) {
    const users = `${name.toUpperCase()}_ALLOWED_USERS`
    const everyone = `${name.toUpperCase()}_ALLOW_ALL_USERS`
    if (access.allowAll) env[everyone] = 'true'
    else env[users] = access.allowedUsers.join(',')
    unset.push(...[users, everyone, ...GATEWAY_VARIABLES].filter((variable) => !(variable in env)))
  }
  Object.assign(out.env, env)
  out.unset.push(...unset)
  out.accessVariables = [...Object.keys(env), ...unset]

  if (channels.telegram) {
    // Hermes would otherwise dial Telegram by address, which no rule for the host name admits.
    out.env.HERMES_TELEGRAM_DISABLE_FALLBACK_IPS = 'true'
    const { apiUrl } = channels.telegram
    if (apiUrl) {
      out.config.push(
        { path: [...TELEGRAM_URLS, 'base_url'], value: `${apiUrl}/bot` },
        { path: [...TELEGRAM_URLS, 'base_file_url'], value: `${apiUrl}/file/bot` },
      )
    }
  }
}

/** Hermes takes each of these options from a variable, from a top-level key of that name, or from the channel's section. */
function bypassesOf(channel: string, options: string[]): string[] {
  const variableOf = (option: string): string => `${channel}_${option}`.toUpperCase()
  return [
    ...options.flatMap((option) => [`env.${variableOf(option)}`, `agentConfig.${channel}.${option}`]),
    ...[...[...options, 'allow_all_users'].map(variableOf), ...GATEWAY_VARIABLES].map((key) => `agentConfig.${key}`),
  ]
}

export const channelSupport: ChannelSupport = {
  bypasses: {
    slack: bypassesOf('slack', ['allow_bots']),
    telegram: bypassesOf('telegram', ['allow_bots', 'group_allowed_users', 'group_allowed_chats']).concat(
      'agentConfig.telegram.group_allow_from',
    ),
    discord: [],
  },
  read: (setting) => {
    const baseUrl = setting([...TELEGRAM_URLS, 'base_url'].join('.'))
    return {
      telegramApi: typeof baseUrl === 'string' ? baseUrl.replace(/\/bot$/, '') : undefined,
      needsMessageContent: true,
    }
  },
}
