import { expect, test } from 'vitest'
import { ModelHost, settledHost } from './host.ts'
import { watchModel } from './watching.ts'

const channel = (fromEnv) => ({ botToken: { fromEnv }, allowedUsers: ['1234567890123456789'] })

test.each(['functional', 'transport'])('a %s failure of a channel is one alert, and no restart', async (outcome) => {
  const host = await settledHost({ a: { channels: { telegram: channel('KEY_A'), discord: channel('KEY_B') } } })
  const { steps, pass } = await watchModel(host)
  host.model.sandboxes.get('a').checks = { TelegramReachable: outcome, DiscordReachable: outcome }
  await pass(1_000_000, 5000)
  expect(steps).toEqual([])
  expect(
    JSON.stringify(host.model.alerts)
      .match(/\w+Reachable fails/g)
      .sort(),
  ).toEqual(['DiscordReachable fails', 'TelegramReachable fails'])
})

test('two sandboxes cannot share a Discord bot', async () => {
  const channels = { discord: channel('KEY_A') }
  const { problems } = await new ModelHost({ a: { channels }, b: { agent: 'openclaw', channels } }).reconcile()
  expect(problems.map(({ code }) => code)).toEqual(['channel.shared-token', 'channel.shared-token'])
})
