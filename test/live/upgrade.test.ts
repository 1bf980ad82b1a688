import { join } from 'node:path'
import { execa } from 'execa'
import { describe, expect, onTestFinished, test } from 'vitest'
import { mockTelegram } from '../mocks/telegram.ts'
import { tunnelsOn } from '../support/net.ts'
import { echo } from '../support/project.ts'
import { until } from '../support/until.ts'
import { useLiveStage } from './stage.ts'

/** A built checkout of the last release. */
const RELEASED = process.env.SANDKEEPER_LIVE_RELEASED
const BOT_TOKEN = '4242:bot-token-5eed1e55'
const OWNER = 1001

describe.skipIf(!RELEASED)('an upgrade from the last release', () => {
  const stage = useLiveStage()

  test('keeps the agents, their tunnels and their providers, and plans no step', async () => {
    const telegram = await mockTelegram(BOT_TOKEN, stage.listen)
    onTestFinished(telegram.close)
    const p = stage.testProject()
    p.env.BOT_TOKEN = BOT_TOKEN
    const bot = { botToken: { fromEnv: 'BOT_TOKEN' }, apiUrl: stage.url(telegram), allowedUsers: `${OWNER}` }
    // The release's image of Hermes has no command, so 0.1 cannot create it.
    const hasHermes = stage.line === '0.0'
    const credentials = Object.fromEntries(
      ['FIRST', 'SECOND'].map((name) => [name, { fromEnv: 'BOT_TOKEN', hosts: [`${name.toLowerCase()}.example.com`] }]),
    )
    p.declare(
      hasHermes ? stage.hermes('assistant', { channels: { telegram: bot } }) : echo('assistant', { credentials }),
      echo('plain'),
    )
    await stage.engine(['tag', 'docker.io/library/node:26-bookworm-slim', 'docker.io/library/node:22-bookworm-slim'])
    const released = (...args) =>
      execa(process.execPath, [join(RELEASED, 'dist/sandkeeper.cjs'), ...args], {
        cwd: p.dir,
        env: p.env,
        extendEnv: false,
        stdin: 'ignore',
      })
    await released('reconcile')

    const running = async () => ({
      agents: [await p.launchRecord('assistant'), await p.launchRecord('plain')].map(({ pid, startTime }) => ({
        pid,
        startTime,
      })),
      tunnels: await Promise.all(
        Object.values(p.registry()).flatMap(({ ports }) => Object.values(ports).map(tunnelsOn)),
      ),
      providers: (await stage.openshell('provider', 'list', '--names')).stdout.split('\n').sort(),
    })
    const before = await running()
    expect(before.tunnels.map(({ length }) => length)).toEqual([1, 1])
    expect(before.providers).toHaveLength(2)

    expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
    expect(await p.apply()).toMatchObject({ steps: [], problems: [] })
    if (hasHermes) {
      expect((await p.run('chat', 'assistant', 'hello')).stdout).toBe('mock answer')
      await until(() => telegram.state.polls > 1, 120_000)
      telegram.say(OWNER, 'hello')
      await until(() => telegram.sent.some(({ text }) => text.includes('mock answer')), 120_000)
    }
    expect(await running()).toEqual(before)
    expect((await p.json('status')).sandboxes).toMatchObject([{ ready: true }, { ready: true }])
  })
})
