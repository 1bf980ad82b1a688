// The checks of Telegram and Discord follow from a desired state, and are not stored in it. So they change no revision,
// and a sandbox whose revision an earlier release stored has them too.
import { definitionOf } from '../model/definition.ts'
import type { Desired } from '../model/desired.ts'

/** A restart mends neither a token nor a connection that the agent itself keeps retrying. */
const TERMS = { everyMs: 300_000, restart: false }

export function channelChecks(desired: Desired): Desired['checks'] {
  const tokens = desired.credentials.filter(({ exclusive }) => exclusive).map(({ variable }) => variable)
  const support = tokens.length > 0 && definitionOf(desired)?.channels
  if (!support) return []
  const setting = (key: string): unknown => desired.config.find(({ path }) => path.join('.') === key)?.value
  const { telegramApi: apiUrl = 'https://api.telegram.org', needsMessageContent } = support.read(setting)
  const checks: Desired['checks'] = []
  if (tokens.includes('DISCORD_BOT_TOKEN'))
    checks.push({ name: 'DiscordReachable', kind: 'discord', needsMessageContent, ...TERMS })
  if (tokens.includes('TELEGRAM_BOT_TOKEN'))
    checks.push({ name: 'TelegramReachable', kind: 'telegram', apiUrl, ...TERMS })
  return checks
}
