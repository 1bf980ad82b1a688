import type { Check } from '../../shared/protocol.ts'
import { type Answer, send } from '../../system/outbound.ts'
import { commonFault, type ProbeResult, verdict } from './verdict.ts'

const SLACK_OUTAGES = ['service_unavailable', 'internal_error', 'fatal_error', 'request_timeout']

/** The application's flags for the Message Content intent: one for a verified bot, and one for any other. */
const MESSAGE_CONTENT = (1 << 18) | (1 << 19)

/** Asks a channel's service whether it accepts the agent's tokens. Rejects on a failure of transport. */
export function checkChannel(
  check: Check & { kind: 'slack' | 'telegram' | 'discord' },
  env: NodeJS.ProcessEnv,
): Promise<ProbeResult> {
  if (check.kind === 'telegram') return checkTelegram(check.apiUrl, env)
  return check.kind === 'discord' ? checkDiscord(check.needsMessageContent, env) : checkSlack(env)
}

async function checkTelegram(apiUrl: string, env: NodeJS.ProcessEnv): Promise<ProbeResult> {
  const answer = await send('GET', `${apiUrl}/bot${env.TELEGRAM_BOT_TOKEN}/getMe`, {})
  // Telegram answers 404 to a token of the wrong form.
  return faultOf('Telegram', answer, [401, 404]) ?? verdict('ok', 'Reachable', 'Telegram accepts the bot token')
}

async function checkDiscord(needsMessageContent: boolean, env: NodeJS.ProcessEnv): Promise<ProbeResult> {
  // Discord may block a request whose user agent has another form.
  const headers = { authorization: `Bot ${env.DISCORD_BOT_TOKEN}`, 'user-agent': 'DiscordBot (sandkeeper, 1)' }
  const answer = await send('GET', 'https://discord.com/api/v10/applications/@me', headers)
  const fault = faultOf('Discord', answer, [401])
  if (fault) return fault
  const { flags } = JSON.parse(answer.body) as { flags?: unknown }
  if (needsMessageContent && typeof flags === 'number' && !(flags & MESSAGE_CONTENT)) {
    const detail = 'the bot lacks the Message Content intent. Turn it on under Bot in the Discord Developer Portal'
    return verdict('functional', 'IntentMissing', detail)
  }
  return verdict('ok', 'Reachable', 'Discord accepts the bot token')
}

function faultOf(service: string, answer: Answer, ofBadToken: number[]): ProbeResult | undefined {
  const { status } = answer
  if (status === 200) return undefined
  const detail = ofBadToken.includes(status)
    ? `${service} refuses the bot token with HTTP ${status}. Give botToken a valid one and reconcile`
    : `${service} answers HTTP ${status}`
  return commonFault(answer) ?? verdict('functional', 'Refused', detail)
}

async function checkSlack(env: NodeJS.ProcessEnv): Promise<ProbeResult> {
  const calls = { 'auth.test': env.SLACK_BOT_TOKEN, 'apps.connections.open': env.SLACK_APP_TOKEN }
  for (const [method, token] of Object.entries(calls)) {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/x-www-form-urlencoded' }
    const answer = await send('POST', `https://slack.com/api/${method}`, headers)
    const fault = commonFault(answer)
    if (fault) return fault
    // The reply to apps.connections.open holds a ticket, which goes no further than this.
    const { ok, error } = JSON.parse(answer.body) as { ok?: unknown; error?: unknown }
    if (ok === true) continue
    const word = typeof error === 'string' && /^[a-z_]{1,40}$/.test(error) ? error : 'an unknown error'
    return SLACK_OUTAGES.includes(word)
      ? verdict('transport', 'Unreachable', `${method}: ${word}`)
      : verdict('functional', 'Refused', `${method}: ${word}`)
  }
  return verdict('ok', 'Reachable', 'Slack accepts both tokens')
}
