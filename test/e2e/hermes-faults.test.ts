import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { describe, expect, onTestFinished, test } from 'vitest'
import { isAlive } from '../../agents/system/processes.ts'
import { hermes } from '../../agents/catalog/hermes/manifest.ts'
import { mockTelegram } from '../mocks/telegram.ts'
import { HERMES_BIN } from '../stand-in/index.ts'
import { folderWith } from '../support/folder.ts'
import { sandbox, testProject } from '../support/project.ts'
import { until } from '../support/until.ts'

const BOT_TOKEN = '123456:mock-bot-token'
// Hermes looks for updates at start. A proxy that nobody runs keeps that on this machine.
// It asks NO_PROXY about Telegram's own host, even when it is to call the mock.
const OFFLINE = { HTTPS_PROXY: 'http://127.0.0.1:1', NO_PROXY: '127.0.0.1,api.telegram.org' }

describe.skipIf(!HERMES_BIN)('real Hermes', () => {
  test('restarts on SIGUSR1 and on /restart without a crash, and stays in our home after "profile use"', async () => {
    const bot = await mockTelegram(BOT_TOKEN)
    onTestFinished(bot.close)
    const p = testProject({ env: { ...OFFLINE, PATH: `${HERMES_BIN}:${process.env.PATH}`, BOT_TOKEN } })
    const telegram = { botToken: { fromEnv: 'BOT_TOKEN' }, allowedUsers: ['7'], apiUrl: `http://127.0.0.1:${bot.port}` }
    p.declare(sandbox('h', { agent: 'hermes', channels: { telegram }, ports: { dashboard: 'auto' } }))
    await p.apply()
    const { home } = await p.status('h')
    await p.sh('h', `export HERMES_HOME='${home}'; hermes profile create other --no-alias && hermes profile use other`)

    for (const restart of [({ pid }) => process.kill(pid, 'SIGUSR1'), () => bot.say(7, '/restart')]) {
      const before = await p.launchRecord('h')
      const { polls } = bot.state
      await until(() => bot.state.polls > polls + 5)
      restart(before)
      await until(() => !isAlive(before))
      expect((await p.apply()).steps).toMatchObject([
        { kind: 'agent.start', reason: 'the agent exited to be restarted' },
      ])
      const pidFiles = [home, join(home, 'profiles/other')].map((each) => existsSync(join(each, 'gateway.pid')))
      expect(pidFiles).toEqual([true, false])
    }
    expect(await p.status('h')).toMatchObject({ ready: true, restarts: 0 })
  })

  test('names the module that it lacks in the error of its failed start', async () => {
    const PYTHONPATH = folderWith({ 'sitecustomize.py': 'import sys; sys.modules["aiohttp"] = None' })
    const p = testProject({ env: { ...OFFLINE, PATH: `${HERMES_BIN}:${process.env.PATH}` } })
    p.declare(sandbox('h', { agent: 'hermes', env: { PYTHONPATH }, heal: { startup: '30s' } }))
    const { problems } = await p.json('reconcile')
    expect(problems[0].message).toMatch(/its log ends with: .*aiohttp/)
  })

  test("takes an address in 198.18.0.0/15 for safe only with the manifest's variables for private names", async () => {
    const ask = 'from tools.url_safety import is_safe_url; print(is_safe_url("https://198.18.0.2/"))'
    const verdict = async (env) =>
      (await execa(join(HERMES_BIN, 'python'), ['-c', ask], { env: { HERMES_HOME: folderWith(), ...env } })).stdout
    expect([await verdict({}), await verdict(hermes.manifest.privateNamesEnv)]).toEqual(['False', 'True'])
  })
})
