import { afterAll, beforeAll, expect, test } from 'vitest'
import { directChannel, TICKET } from '../mocks/slack.ts'
import { mockTelegram } from '../mocks/telegram.ts'
import { mockVendors, VENDOR_SECRETS } from '../mocks/vendors.ts'
import { MODEL_KEY } from '../support/stage.ts'
import { until } from '../support/until.ts'

const BOT_TOKEN = '4242:bot-token-5eed1e55'
const PATIENCE_MS = 120_000
export const OWNER = { telegram: 1001, slack: 'U1001' }
const STRANGER = { telegram: 2002, slack: 'U2002' }

/** Applies, for the enclosing suite, the documents that `fleet` makes of a model and two channels. Gives their mocks. */
export function useChannels(stage, p, fleet) {
  const mocks = {}
  let vendors
  beforeAll(async () => {
    vendors = await mockVendors()
    Object.assign(mocks, { vendors, slack: vendors.slack, telegram: await mockTelegram(BOT_TOKEN, stage.listen) })
    Object.assign(p.env, VENDOR_SECRETS, { BOT_TOKEN })
    const channels = {
      telegram: {
        botToken: { fromEnv: 'BOT_TOKEN' },
        apiUrl: stage.url(mocks.telegram),
        allowedUsers: `${OWNER.telegram}`,
      },
      slack: { botToken: { fromEnv: 'SLACK_BOT' }, appToken: { fromEnv: 'SLACK_APP' }, allowedUsers: [OWNER.slack] },
    }
    await stage.routeVendors(undefined, vendors.port)
    p.declare(...fleet({ inference: stage.inference, channels }))
    await p.apply()
  })
  afterAll(() => Promise.all([vendors?.close(), mocks.telegram?.close()]))
  return mocks
}

/** What holds for every agent that `useChannels` has set up. */
export function channelTests(stage, p, name, mocks) {
  const heard = () => JSON.stringify(stage.model.chats)

  test('it answers a chat through its forward', async () => {
    expect(await p.run('chat', name, 'hello')).toMatchObject({ stderr: '', stdout: 'mock answer' })
  })

  test('Telegram answers the allowed user, and not a stranger', async () => {
    const { telegram } = mocks
    await until(() => telegram.state.polls > 1, PATIENCE_MS)
    telegram.say(STRANGER.telegram, 'a stranger on Telegram')
    telegram.say(OWNER.telegram, 'the owner on Telegram')
    await until(() => telegram.sent.some(({ text }) => text.includes('mock answer')), PATIENCE_MS)
    await until(() => telegram.state.confirmed === 2)
    expect(new Set(telegram.sent.map(({ chat }) => chat))).toEqual(new Set([OWNER.telegram]))
    expect(heard()).toContain('the owner on Telegram')
    expect(heard()).not.toContain('a stranger on Telegram')
  })

  test('Slack answers the allowed user, and not a stranger', async () => {
    const { slack } = mocks
    await until(slack.connections, PATIENCE_MS)
    slack.say(STRANGER.slack, 'a stranger on Slack')
    await until(() => slack.unacknowledged.size === 0)
    slack.say(OWNER.slack, 'the owner on Slack')
    await until(() => slack.sent.some(({ text }) => text.includes('mock answer')), PATIENCE_MS)
    expect(new Set(slack.sent.map(({ channel }) => channel))).toEqual(new Set([directChannel(OWNER.slack)]))
    expect(heard()).toContain('the owner on Slack')
    expect(heard()).not.toContain('a stranger on Slack')
  })

  test('a second run has no steps', async () => {
    expect(await p.apply()).toMatchObject({ steps: [], problems: [] })
  })

  test('no real token is in the sandbox, or was printed', async () => {
    const secrets = [MODEL_KEY, BOT_TOKEN, VENDOR_SECRETS.SLACK_BOT, VENDOR_SECRETS.SLACK_APP]
    for (const secret of secrets) expect(await stage.holds(name, secret), secret).toBe(false)
    for (const secret of [...secrets, TICKET]) expect(p.transcript.join()).not.toContain(secret)
  })
}

/** Ends the story of an agent that `useChannels` has set up. */
export function revocationTest(p, name, mocks) {
  test('revoked tokens show in the conditions of Telegram and Slack, and restart nothing', async () => {
    expect(await p.condition(name, 'TelegramReachable')).toMatchObject({ status: 'True' })
    mocks.telegram.state.revoked = true
    mocks.vendors.slackFault = 'invalid_auth'
    const { ready, conditions } = await p.status(name)
    const refused = conditions.filter(({ status, reason }) => status === 'False' && reason === 'Refused')
    expect([ready, refused.map(({ type }) => type)]).toEqual([true, ['SlackReachable', 'TelegramReachable']])
    expect((await p.apply()).steps).toEqual([])
  })
}
