import { DatabaseSync } from 'node:sqlite'
import { execa } from 'execa'
import { expect, onTestFinished, test } from 'vitest'
import { openclaw } from '../../agents/catalog/openclaw/manifest.ts'
import { terminate } from '../../agents/system/processes.ts'
import { mockTelegram } from '../mocks/telegram.ts'
import { codes, kinds, sandbox, testProject } from '../support/project.ts'
import { until } from '../support/until.ts'

/** A folder with the `openclaw` program, and the Node that it needs. */
const agentPath = process.env.SANDKEEPER_TEST_OPENCLAW
const OFFLINE = { HTTPS_PROXY: 'http://127.0.0.1:1', NO_PROXY: '127.0.0.1' }

test.skipIf(!agentPath)(
  'real OpenClaw is left running with a revoked bot token, and through its own restart',
  async () => {
    const bot = await mockTelegram('123456:another-token')
    onTestFinished(bot.close)
    const p = testProject({
      env: { ...OFFLINE, PATH: `${agentPath}:${process.env.PATH}`, BOT_TOKEN: '123456:revoked' },
    })
    const telegram = { botToken: { fromEnv: 'BOT_TOKEN' }, allowedUsers: ['7'], apiUrl: `http://127.0.0.1:${bot.port}` }
    p.declare(sandbox('claw', { agent: 'openclaw', channels: { telegram }, heal: { startup: '5m' } }))
    await p.apply()
    const { pid, listen } = await p.launchRecord('claw')
    await until(async () => (await p.condition('claw', 'AgentReady'))?.message.includes('telegram'), 240_000, 2000)
    const refused = expect.objectContaining({ type: 'TelegramReachable', status: 'False', reason: 'Refused' })
    expect(await p.status('claw')).toMatchObject({ ready: true, conditions: expect.arrayContaining([refused]) })
    expect((await p.apply()).steps).toEqual([])

    // With this, the allowance of its launch is over.
    await p.sh('claw', `cd $R/run/sandkeeper-agent && sed -i 's/"uptime":[0-9.]*/"uptime":-300/' api.launch`)
    process.kill(pid, 'SIGUSR2')
    const isClosed = () => fetch(`http://127.0.0.1:${listen}/health`).then(() => false, Boolean)
    await until(isClosed)
    expect(kinds(await p.apply()).filter((kind) => kind !== 'agent.await')).toEqual([])
    expect([(await p.launchRecord('claw')).pid, (await p.status('claw')).ready]).toEqual([pid, true])
  },
)

test.skipIf(!agentPath)('real OpenClaw refuses to update itself, and stalls on an invalid configuration', async () => {
  const p = testProject({ env: { ...OFFLINE, PATH: `${agentPath}:${process.env.PATH}` } })
  p.declare(sandbox('claw', { agent: 'openclaw', heal: { startup: '5m' } }))
  await p.apply()
  const launch = await p.launchRecord('claw')
  const env = { ...p.env, ...openclaw.manifest.env, OPENCLAW_STATE_DIR: (await p.status('claw')).home }
  const update = await execa('openclaw', ['update', '--dry-run'], { env, extendEnv: false, reject: false, all: true })
  expect(update.all).toContain('self-update is disabled')

  await terminate([launch], 60_000)
  await p.sh(
    'claw',
    `cd $R/sandbox/.openclaw && rm -f openclaw.json.* && sed -i 's/"gateway": *{/&"port": "none",/' openclaw.json`,
  )
  expect(codes(await p.json('reconcile'))).toContain('agent.exited')
  const second = await p.json('reconcile')
  expect([kinds(second), codes(second)]).toEqual([['heal.stall'], ['heal.config']])
})

test.skipIf(!agentPath)('real OpenClaw is reported as not ready while three kills keep its channels off', async () => {
  const bot = await mockTelegram('123456:token')
  onTestFinished(bot.close)
  const p = testProject({ env: { ...OFFLINE, PATH: `${agentPath}:${process.env.PATH}`, BOT_TOKEN: '123456:token' } })
  const telegram = { botToken: { fromEnv: 'BOT_TOKEN' }, allowedUsers: ['7'], apiUrl: `http://127.0.0.1:${bot.port}` }
  p.declare(sandbox('claw', { agent: 'openclaw', channels: { telegram }, heal: { startup: '5m' } }))
  await p.apply()
  await p.run('restart', 'claw')
  const database = new DatabaseSync(`${(await p.status('claw')).home}/state/openclaw.sqlite`)
  onTestFinished(() => database.close())
  expect(database.prepare('select outcome from gateway_boot_lifecycle order by started_at_ms').all()).toEqual([
    { outcome: 'clean_stop' },
    { outcome: null },
  ])

  // Three real starts can take longer than the five minutes in which they count, so their rows are written here.
  const insert = database.prepare('insert into gateway_boot_lifecycle (boot_id, pid, started_at_ms) values (?, 1, ?)')
  for (const id of ['a', 'b', 'c']) insert.run(id, Date.now())
  await p.run('restart', 'claw')
  expect(await p.condition('claw', 'AgentReady')).toMatchObject({
    status: 'False',
    message: expect.stringContaining('telegram'),
  })
})
