import * as fs from 'node:fs'
import { expect, test } from 'vitest'
import { helperIn } from '../support/helper.ts'
import { until } from '../support/until.ts'

const PROBES = { name: 'api', health: '/health', startup: '/startupz', readiness: '/readyz', restartsInPlace: true }

/** It answers each path with the status in a file of that name. SIGUSR2 closes its port, or opens it again. */
const AGENT = `
  const [port, home] = process.argv.slice(1)
  const server = http.createServer(({ url }, response) => {
    const body = JSON.stringify({ failing: ['telegram', 'not a plain name'] })
    response.writeHead(Number(fs.readFileSync(home + url))).end(body)
  }).listen(port, '127.0.0.1').on('listening', () => fs.writeFileSync(home + '/up', ''))
  process.on('SIGUSR2', () => server.listening ? server.close(() => fs.rmSync(home + '/up')) : server.listen(port, '127.0.0.1'))
  setInterval(() => {}, 1000)`

async function agent(statuses) {
  const guest = helperIn()
  const answer = (more) =>
    Object.entries(more).forEach(([path, status]) => fs.writeFileSync(guest.at(path), `${status}`))
  answer({ health: 200, startupz: 200, readyz: 200, ...statuses })
  const { pid } = await guest.launch([process.execPath, '-e', AGENT, '{{port}}', '{{home}}'])
  await until(() => fs.existsSync(guest.at('up')))
  return {
    answer,
    open: () => process.kill(pid, 'SIGUSR2'),
    close: () => (process.kill(pid, 'SIGUSR2'), until(() => !fs.existsSync(guest.at('up')))),
    wait: async (startupMs) => (await guest.call('await', { ...PROBES, startupMs })).outcome,
    async look(startupMs = 0, probes = PROBES) {
      const heal = { failures: 2, intervalMs: 10, startupMs }
      return (await guest.inspect({ processes: [{ ...probes, program: 'sh' }], heal })).processes.api
    },
  }
}

test('an agent whose channel is down has started, is healthy, and says what fails', async () => {
  const it = await agent({ readyz: 503 })
  expect(await it.wait(60_000)).toBe('ok')
  expect(await it.look()).toMatchObject({ health: 'ok', readiness: { ready: false, failing: ['telegram'] } })
  it.answer({ readyz: 200 })
  expect(await it.look()).toMatchObject({ health: 'ok', readiness: { ready: true } })
})

test('an agent that listens and never finishes starting is starting, and then fails', async () => {
  const it = await agent({ startupz: 503 })
  expect(await it.look(600_000)).toMatchObject({ health: 'starting' })
  expect(await it.wait(0)).toBe('silent')
  expect(await it.look()).toMatchObject({ health: 'failing' })
})

test('a release that has neither path is healthy by its health path alone', async () => {
  const it = await agent({ startupz: 404, readyz: 404 })
  expect(await it.wait(60_000)).toBe('ok')
  expect(await it.look(600_000)).toSatisfy(({ health, readiness }) => health === 'ok' && !readiness)
})

test('a restart in place is waited for, through its drain and its closed port, but only once', async () => {
  const it = await agent({ startupz: 503 })
  expect(await it.look()).toMatchObject({ health: 'ok' })
  await it.close()
  expect(await it.look(0, { ...PROBES, restartsInPlace: false })).toMatchObject({ health: 'failing' })
  expect(await it.look()).toMatchObject({ health: 'starting' })
  expect(await it.wait(0)).toBe('silent')
  expect(await it.look()).toMatchObject({ health: 'failing' })

  it.answer({ startupz: 200 })
  it.open()
  expect(await it.wait(60_000)).toBe('ok')
  await it.close()
  expect(await it.look()).toMatchObject({ health: 'starting' })
})
