// The real helper, with a program that reports its state in a file and over HTTP.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { isAlive } from '../../agents/system/processes.ts'
import { helperIn, HOME } from '../support/helper.ts'

const PROGRAM = `
const fs = require('fs')
const [port, home, options] = process.argv.slice(1)
const { turnMs = 0, delayMs = 0, exitDelayMs = 0, body = '' } = JSON.parse(options)
let drainedAt
const isBusy = () => !drainedAt || Date.now() - drainedAt < turnMs
setInterval(() => {
  if (fs.existsSync(home + '/drain')) drainedAt ??= Date.now()
  fs.writeFileSync(home + '/status.json', JSON.stringify({ state: drainedAt ? 'draining' : 'running', turns: +isBusy() }))
}, 20)
process.on('SIGTERM', () =>
  setTimeout(() => (fs.writeFileSync(home + '/turn', isBusy() ? 'interrupted' : 'finished'), process.exit()), exitDelayMs))
require('http').createServer((_, response) => setTimeout(() => response.end(body), delayMs)).listen(port, '127.0.0.1')`

const drainFile = { path: `${HOME}/drain`, content: 'drain' }
const drain = {
  ...drainFile,
  statusPath: `${HOME}/status.json`,
  acknowledged: { state: 'draining' },
  idle: { turns: 0 },
}
const probes = { name: 'api', health: '/', timeoutMs: 10_000, program: 'node', drainFile }

async function startAgent(options = {}, helper = helperIn()) {
  const command = [process.execPath, '-e', PROGRAM, '{{port}}', '{{home}}', JSON.stringify(options)]
  const launch = await helper.launch(command, { drainFile })
  expect(await helper.call('await', { ...probes, startupMs: 60_000 })).toEqual({ outcome: 'ok' })
  const heal = { failures: 1, intervalMs: 10, startupMs: 0 }
  const inspectAgent = async (request) =>
    (await helper.inspect({ heal, processes: [{ ...probes, ...request }] })).processes.api
  return { ...helper, launch, inspectAgent, readTurn: () => readFileSync(helper.at('turn'), 'utf8') }
}

describe('a stop', () => {
  test('waits for the turn in progress, and removes its request', async () => {
    const { call, at, launch, readTurn } = await startAgent({ turnMs: 1000 })
    expect(await call('stop', { name: 'api', drain: { ...drain, timeoutMs: 30_000 } })).toEqual({})
    expect([readTurn(), existsSync(at('drain')), isAlive(launch)]).toEqual(['finished', false, false])
  })

  test('reports a turn that outlasts the timeout', async () => {
    const { call, readTurn } = await startAgent({ turnMs: 60_000 })
    expect(await call('stop', { name: 'api', drain: { ...drain, timeoutMs: 500 } })).toEqual({ drainTimedOut: true })
    expect(readTurn()).toBe('interrupted')
  })

  test.each([
    [100, false],
    [30_000, true],
  ])('with graceMs %i lets a slow shutdown complete: %s', async (graceMs, expected) => {
    const { call, at } = await startAgent({ exitDelayMs: 2000 })
    await call('stop', { name: 'api', graceMs })
    expect(existsSync(at('turn'))).toBe(expected)
  })

  test("that was interrupted leaves a failing process, and somebody else's drain does not", async () => {
    const { at, inspectAgent } = await startAgent()
    writeFileSync(at('drain'), 'from the dashboard')
    expect((await inspectAgent()).health).toBe('ok')
    writeFileSync(at('drain'), drainFile.content)
    expect((await inspectAgent()).health).toBe('failing')
  })

  test('that was interrupted does not drain the next launch', async () => {
    const { at } = await startAgent({}, helperIn({ [`${HOME.slice(1)}/drain`]: drainFile.content }))
    expect(existsSync(at('drain'))).toBe(false)
  })
})

test("a slow answer fails only the default timeout, and not the manifest's", async () => {
  const { inspectAgent } = await startAgent({ delayMs: 3500 })
  const results = await Promise.all([inspectAgent(), inspectAgent({ timeoutMs: undefined })])
  expect(results.map(({ health }) => health)).toEqual(['ok', 'failing'])
})

test('a channel is down if it is missing, disconnected, or was last reported by an earlier launch', async () => {
  const { at, inspectAgent } = await startAgent()
  const time = new Date().toISOString()
  const states = {
    irc: { state: 'connected', time },
    slack: { state: 'retrying', time },
    discord: { state: 'connected', time: '2020-01-01T00:00:00Z' },
  }
  writeFileSync(at('channels.json'), JSON.stringify(states))
  const keys = {
    path: `${HOME}/channels.json`,
    stateKey: '{{channel}}.state',
    timeKey: '{{channel}}.time',
    connected: 'connected',
  }
  const getReadiness = async (channels) => (await inspectAgent({ channelStatus: { ...keys, channels } })).readiness
  expect(await getReadiness(['irc'])).toEqual({ ready: true, failing: [] })
  expect(await getReadiness(['irc', 'slack', 'discord', 'telegram'])).toEqual({
    ready: false,
    failing: ['slack', 'discord', 'telegram'],
  })
})

test('channels that the agent suppresses count as failing, although it answers with status 200', async () => {
  const { inspectAgent } = await startAgent({ body: '{"ready":true,"failing":[],"suppressed":["telegram"]}' })
  expect((await inspectAgent({ readiness: '/' })).readiness).toEqual({ ready: false, failing: ['telegram'] })
})
