import { setTimeout as sleep } from 'node:timers/promises'
import { serve } from '../support/net.ts'

/** The part of Telegram's Bot API that a polling bot uses. */
export async function mockTelegram(token, options?) {
  const updates = []
  const sent = []
  const state = { confirmed: 0, polls: 0, revoked: false }
  const bot = { id: 42, is_bot: true, first_name: 'Mock', username: 'mock_bot' }
  const message = (from, chat, text) => {
    const date = Math.floor(Date.now() / 1000)
    return { message_id: updates.length + sent.length + 1, date, from, chat: { id: chat, type: 'private' }, text }
  }

  const server = await serve(async ({ url, headers, body }) => {
    const [, given, method] = /^\/bot([^/]+)\/(\w+)/.exec(decodeURIComponent(url)) ?? []
    if (given !== token || state.revoked) return [401, { ok: false, error_code: 401, description: 'Unauthorized' }]
    const json = headers['content-type']?.includes('json')
    const parameters = json ? JSON.parse(body || '{}') : Object.fromEntries(new URLSearchParams(body))
    const result = (value) => [200, { ok: true, result: value }]

    if (method === 'getMe') return result(bot)
    if (method === 'getWebhookInfo') return result({ url: '', has_custom_certificate: false, pending_update_count: 0 })
    if (method === 'getUpdates') {
      state.polls++
      state.confirmed = Math.max(state.confirmed, Number(parameters.offset ?? 1) - 1)
      await sleep(200)
      return result(updates.slice(state.confirmed))
    }
    if (method !== 'sendMessage' && method !== 'editMessageText') return result(true)
    sent.push({ chat: Number(parameters.chat_id), text: parameters.text })
    return result(message(bot, Number(parameters.chat_id), parameters.text))
  }, options)

  const say = (user, text) =>
    updates.push({
      update_id: updates.length + 1,
      message: message({ id: user, is_bot: false, first_name: 'User' }, user, text),
    })
  return { ...server, say, sent, state }
}
