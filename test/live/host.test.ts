// What sandkeeper needs of the real CLI and engine beside the sandboxes themselves.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { Cli, openShellHost } from '../../controller/runtimes/openshell/cli.ts'
import { serve } from '../support/net.ts'
import { echo } from '../support/project.ts'
import { LIVE_LINE } from './lab.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()
const isOldLine = LIVE_LINE === '0.0'

test('import keeps the server key and the process of a running agent', async () => {
  const p = stage.testProject()
  p.declare(echo('a', { env: { TZ: 'UTC' } }))
  await p.apply()
  const [{ stdout: key }, launch] = [await p.run('key', 'a'), await p.launchRecord('a')]
  rmSync(p.state, { recursive: true })

  expect(await p.json('import')).toMatchObject({ exitCode: 0, problems: [] })
  expect((await p.apply()).steps).toEqual([])
  expect([(await p.run('key', 'a')).stdout, await p.launchRecord('a')]).toEqual([key, launch])
})

test.skipIf(isOldLine)("doctor reads the engine's version and kernel", async () => {
  const { checks } = await stage.testProject().json('doctor')
  const statuses = Object.fromEntries(checks.map(({ check, status }) => [check, status]))
  expect(statuses).toMatchObject({ 'engine-version': 'ok', landlock: 'ok' })
})

test.skipIf(isOldLine)('concurrent calls refresh an expired OIDC token once', async () => {
  const issuer = await serve(({ url }) =>
    url === '/token'
      ? [200, { token_type: 'Bearer', access_token: 'new-access', refresh_token: 'new-refresh', expires_in: 3600 }]
      : [
          200,
          { issuer: issuerUrl, authorization_endpoint: `${issuerUrl}/authorize`, token_endpoint: `${issuerUrl}/token` },
        ],
  )
  const issuerUrl = `http://127.0.0.1:${issuer.port}`
  // A second registration of the gateway. The CLI refreshes before it connects, whatever the gateway makes of the token.
  const gateways = join(stage.env.XDG_CONFIG_HOME, 'openshell/gateways')
  const registration = join(gateways, 'oidc')
  onTestFinished(() => (rmSync(registration, { recursive: true }), issuer.close()))
  cpSync(join(gateways, 'lab'), registration, { recursive: true })
  const metadata = JSON.parse(readFileSync(join(registration, 'metadata.json'), 'utf8'))
  const login = { name: 'oidc', auth_mode: 'oidc', oidc_issuer: issuerUrl, oidc_client_id: 'cli' }
  writeFileSync(join(registration, 'metadata.json'), JSON.stringify({ ...metadata, ...login }))
  const cli = new Cli(openShellHost(stage.env), { runtime: 'openshell', gateway: 'oidc', workspace: 'default' })

  async function countRefreshes(call) {
    const token = { access_token: 'old', refresh_token: 'old', expires_at: 1, issuer: issuerUrl, client_id: 'cli' }
    writeFileSync(join(registration, 'oidc_token.json'), JSON.stringify(token))
    issuer.requests.length = 0
    await Promise.all(Array.from({ length: 6 }, call))
    return issuer.requests.filter(({ url }) => url === '/token').length
  }
  expect(
    await countRefreshes(() => stage.run('openshell', ['-g', 'oidc', 'sandbox', 'list'], { reject: false })),
  ).toBeGreaterThan(1)
  expect(await countRefreshes(() => cli.raw(['sandbox', 'list']))).toBe(1)
})

test.skipIf(isOldLine)("an orphan's containers and volumes are all removed", async () => {
  await stage.configureDriver('lab', 'persist_workspace = true')
  const p = stage.testProject()
  p.declare(echo('orphan'))
  await p.apply()
  const filter = ['--filter', `label=openshell.ai/sandbox-id=${p.registry().orphan.sandbox.id}`]
  const list = async (...args) => (await stage.engine([...args, ...filter])).stdout.split('\n').filter(Boolean)
  await stage.resetGateway('lab')
  expect(await list('volume', 'ls', '--quiet')).toContainEqual(expect.stringContaining('workspace'))

  expect(await p.json('destroy', 'orphan', '--yes')).toMatchObject({ exitCode: 0 })
  expect([await list('ps', '-aq'), await list('volume', 'ls', '--quiet')]).toEqual([[], []])
})
