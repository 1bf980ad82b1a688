export type ChannelName = 'slack' | 'telegram' | 'discord'
export type ChannelAccess = { allowAll: true } | { allowAll: false; allowedUsers: string[] }

/** What sandkeeper must know of an agent's channels, beside how to render them. */
export interface ChannelSupport {
  /** Dotted paths in a spec, under `env` or `agentConfig`, that can admit people whom the allowlist does not name. */
  bypasses: Record<ChannelName, string[]>
  /** What the checks need of the agent's configuration, which `setting` gives by dotted key. */
  read: (setting: (key: string) => unknown) => {
    /** The Bot API server, where it is not Telegram's own. */
    telegramApi?: string
    /** Whether the agent asks Discord for the Message Content intent. */
    needsMessageContent: boolean
  }
}

/** The one reading of an allowlist, for launch and for checks. */
export function normaliseAllowlist(users: string | string[] = []): string[] {
  const entries = [users].flat().flatMap((entry) => entry.split(','))
  return [...new Set(entries.map((entry) => entry.trim()).filter(Boolean))]
}

/** An empty list admits nobody: only `allowAll` admits everyone. */
export function channelAccess(channel: { allowAll?: boolean; allowedUsers?: string | string[] }): ChannelAccess {
  return channel.allowAll
    ? { allowAll: true }
    : { allowAll: false, allowedUsers: normaliseAllowlist(channel.allowedUsers) }
}
