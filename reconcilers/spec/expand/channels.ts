import { channelAccess } from '../../../agents/shared/channels.ts'
import type { Destination } from '../../model/desired.ts'
import type { SandboxSpec } from '../schema.ts'
import { bearer, destinationOfUrl, type Expansion, parseDestination } from './expansion.ts'

const SLACK_API: Destination = { host: 'slack.com', port: 443 }

/** A session starts at the first, and is resumed at a regional host. */
const DISCORD_GATEWAYS = ['gateway.discord.gg', '*.discord.gg'].map(parseDestination)

export function wireChannels(
  wiring: Expansion,
  { slack, telegram, discord }: NonNullable<SandboxSpec['channels']>,
): void {
  if (slack) {
    wiring.settings.channels.slack = channelAccess(slack)
    // Slack's SDKs look at a token's prefix.
    Object.assign(wiring.aliases, { SLACK_BOT_TOKEN: 'xoxb-', SLACK_APP_TOKEN: 'xapp-' })
    wiring.links.push({
      name: 'slack',
      path: ['channels', 'slack'],
      destinations: [SLACK_API, { host: 'files.slack.com', port: 443 }],
      credentials: { SLACK_BOT_TOKEN: bearer(slack.botToken), SLACK_APP_TOKEN: bearer(slack.appToken) },
      plain: ['wss-primary.slack.com', 'wss-backup.slack.com', 'hooks.slack.com'].map(parseDestination),
      secretInBody: [SLACK_API],
    })
  }
  if (telegram) {
    const apiUrl = telegram.apiUrl?.replace(/\/+$/, '')
    const template = `${apiUrl?.replace(/^https?:\/\/[^/]*/, '') ?? ''}/bot{credential}`
    wiring.settings.channels.telegram = { ...channelAccess(telegram), apiUrl }
    wiring.links.push({
      name: 'telegram',
      path: ['channels', 'telegram', 'apiUrl'],
      destinations: destinationOfUrl(apiUrl ?? 'https://api.telegram.org'),
      credentials: { TELEGRAM_BOT_TOKEN: { reference: telegram.botToken, placement: { in: 'path', template } } },
    })
  }
  if (discord) {
    wiring.settings.channels.discord = channelAccess(discord)
    wiring.links.push({
      name: 'discord',
      path: ['channels', 'discord'],
      destinations: [parseDestination('discord.com'), ...DISCORD_GATEWAYS],
      // With no placement, OpenShell swaps it in the Authorization header and in a flagged endpoint's messages.
      credentials: { DISCORD_BOT_TOKEN: { reference: discord.botToken } },
      plain: ['cdn.discordapp.com', 'media.discordapp.net'].map(parseDestination),
      secretInWebSocket: DISCORD_GATEWAYS,
    })
  }
}
