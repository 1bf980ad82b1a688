import { describe, expect, test } from 'vitest'
import { directChannel } from '../mocks/slack.ts'
import { killTunnel, tunnelsOn } from '../support/net.ts'
import { kinds } from '../support/project.ts'
import { useProject } from '../support/stage.ts'
import { until } from '../support/until.ts'
import { channelTests, OWNER, revocationTest, useChannels } from './channels.ts'

const NAME = 'assistant'

export function mainScenarios(stage) {
  describe('real Hermes with a model key, Telegram and Slack', () => {
    const p = useProject(stage)
    const mocks = useChannels(stage, p, (connected) => [stage.hermes(NAME, connected)])
    channelTests(stage, p, NAME, mocks)

    test('a killed forward comes back on the same port, and no tunnel is left over', async () => {
      const { ports } = p.registry()[NAME]
      const launch = await p.launchRecord(NAME)
      await killTunnel(ports.api)
      expect(kinds(await p.apply())).toEqual(['forward.start'])
      expect(p.registry()[NAME].ports).toEqual(ports)
      const range = Array.from({ length: 11 }, (_, offset) => stage.hermesPorts.api + offset)
      const held = await Promise.all(range.map(async (port) => (await tunnelsOn(port)).map(() => port)))
      expect(held.flat()).toEqual([ports.api])
      expect((await p.run('chat', NAME, 'hello again')).stdout).toBe('mock answer')
      expect(await p.launchRecord(NAME)).toEqual(launch)
      expect((await p.plan()).steps).toEqual([])
    })

    test('a file over 256 KiB reaches Slack whole', async () => {
      await p.sh(NAME, 'seq 100000 > ~/report.txt')
      mocks.slack.say(OWNER.slack, 'attach ~/report.txt')
      const { content, ...file } = await until(() => mocks.slack.files.find(({ channel }) => channel))
      expect(file).toMatchObject({ name: 'report.txt', channel: directChannel(OWNER.slack) })
      expect(content.length).toBeGreaterThan(256 << 10)
      expect(content === Array.from({ length: 100_000 }, (_, index) => `${index + 1}\n`).join('')).toBe(true)
    })

    test("a slash command's reply reaches its response URL", async () => {
      const url = mocks.slack.command(OWNER.slack, '/help')
      expect(await until(() => mocks.slack.responses[0])).toMatchObject({ url, text: expect.stringContaining('/new') })
    })

    revocationTest(p, NAME, mocks)
  })
}
