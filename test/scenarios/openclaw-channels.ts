import { describe, expect, test } from 'vitest'
import { sandbox } from '../support/project.ts'
import { useProject } from '../support/stage.ts'
import { until } from '../support/until.ts'
import { channelTests, OWNER, useChannels } from './channels.ts'

const NAME = 'claw'
const PATIENCE_MS = 240_000

export function openClawChannelScenarios(stage) {
  describe('real OpenClaw with a model key, Telegram and Slack', () => {
    const p = useProject(stage)
    const mocks = useChannels(stage, p, (connected) => [
      sandbox(NAME, { agent: 'openclaw', heal: { startup: '5m' }, ...connected }),
    ])
    channelTests(stage, p, NAME, mocks)

    test('Slack still answers after a restore, and the home holds no plugin', async () => {
      const { slack } = mocks
      const { pid } = await p.launchRecord(NAME)
      expect(await p.sh(NAME, 'find ~/.openclaw -path "*/@openclaw/slack"')).toBe('')
      expect(await p.json('snapshot', 'create', NAME)).toMatchObject({ exitCode: 0 })
      expect(await p.json('snapshot', 'restore', NAME, '--yes')).toMatchObject({ exitCode: 0 })
      expect((await p.launchRecord(NAME)).pid).not.toBe(pid)
      slack.sent.length = 0
      slack.say(OWNER.slack, 'after the restore')
      await until(() => slack.sent.some(({ text }) => text.includes('mock answer')), PATIENCE_MS)
      expect(JSON.stringify(stage.model.chats.at(-1))).toContain('after the restore')
    })

    test('with its Slack tokens revoked it is not ready, and is left running', async () => {
      const launch = await p.launchRecord(NAME)
      expect(await p.condition(NAME, 'AgentReady')).toMatchObject({ status: 'True' })
      mocks.vendors.slackFault = 'invalid_auth'
      mocks.slack.disconnect()
      const readiness = async () => {
        const condition = await p.condition(NAME, 'AgentReady')
        return condition.status === 'False' && condition
      }
      expect((await until(readiness, PATIENCE_MS, 2000)).message).toContain('slack')
      expect((await p.apply()).steps).toEqual([])
      expect(await p.launchRecord(NAME)).toEqual(launch)
      expect((await p.run('chat', NAME, 'hello')).stdout).toBe('mock answer')
    })
  })
}
