import type { ChannelSupport } from '../../shared/channels.ts'
import type { Rendered, Settings } from '../../shared/definition.ts'

/** Adds to `out` what connects OpenClaw to the channels, and what limits who may talk to it. */
export function renderChannels(out: Rendered, channels: Settings['channels']): void {
  const set = (path: string[], value: unknown): number => out.config.push({ path: ['channels', ...path], value })

  for (const [name, access] of Object.entries(channels)) {
    set([name, 'enabled'], true)
    set([name, 'dmPolicy'], access.allowAll ? 'open' : 'allowlist')
    set([name, 'allowFrom'], access.allowAll ? ['*'] : access.allowedUsers)
  }
  const { telegram, discord } = channels
  if (telegram?.apiUrl) set(['telegram', 'apiRoot'], telegram.apiUrl)
  if (discord) {
    // Discord's WebSocket ignores HTTPS_PROXY.
    out.proxyVariable = 'OPENCLAW_PROXY_URL'
    set(['discord', 'groupPolicy'], discord.allowAll ? 'open' : 'allowlist')
  }
  if (discord?.allowAll === false) {
    // Both are owned whole: a server's entry without `users` admits all its members, and an account has lists of its own.
    set(['discord', 'guilds'], { '*': { users: discord.allowedUsers } })
    set(['discord', 'accounts'], {})
    // Otherwise whoever adds the bot to a server has its recent messages sent to the model.
    set(['discord', 'joinIntro'], false)
  }
}

const bypassesOf = (channel: string, keys: string[]): string[] => [
  ...keys.map((key) => `agentConfig.channels.${channel}.${key}`),
  ...['allowFrom.*', `allowFrom.${channel}`, 'ownerAllowFrom'].map((key) => `agentConfig.commands.${key}`),
]

export const channelSupport: ChannelSupport = {
  bypasses: {
    slack: bypassesOf('slack', ['accounts', 'groupPolicy', 'channels']),
    telegram: bypassesOf('telegram', ['accounts', 'groupPolicy', 'groupAllowFrom']),
    discord: bypassesOf('discord', ['dm.groupEnabled']),
  },
  read: (setting) => {
    const apiRoot = setting('channels.telegram.apiRoot')
    return {
      telegramApi: typeof apiRoot === 'string' ? apiRoot : undefined,
      needsMessageContent: setting('channels.discord.intents.messageContent') !== false,
    }
  },
}
