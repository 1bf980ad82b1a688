import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { execa } from 'execa'
import { describe, expect, onTestFinished, test } from 'vitest'
import { credentialsContract, NODE_BINARIES, useClient } from '../contract/credentials.ts'
import { serve } from '../support/net.ts'
import { echo, kinds } from '../support/project.ts'
import { until } from '../support/until.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()
/** A built checkout of the last release. */
const RELEASED = process.env.SANDKEEPER_LIVE_RELEASED
/** A supervisor polls its gateway every 10 s. */
const PROPAGATION_MS = 15_000

credentialsContract(stage)

describe('what only a real gateway does', () => {
  const client = useClient(stage)
  const { p, post, getPlaceholder, getPid } = client
  const openshell = (command) => stage.openshell(...command.split(' '))

  test('a renewed OAuth token, new metadata and a provider with no credential restart nothing', async () => {
    let tokenCount = 0
    const issuer = await serve(() => [
      200,
      { access_token: `token-${++tokenCount}`, token_type: 'Bearer', expires_in: 3600 },
    ])
    onTestFinished(issuer.close)
    const endpoints = [client.getEndpoint(client.otherServer, { allow_plaintext_credentials: true })]
    const material = ['client_id', 'client_secret'].map((name) => ({
      name,
      required: true,
      secret: name === 'client_secret',
    }))
    const refresh = {
      strategy: 'oauth2_client_credentials',
      token_url: `http://127.0.0.1:${issuer.port}/token`,
      material,
    }
    const credentials = [{ name: 'token', env_vars: ['OAUTH'], refresh }]
    await client.importProfile({ id: 'oauth', credentials, endpoints, binaries: NODE_BINARIES.map(({ path }) => path) })
    await openshell('provider create --name oauth --type oauth --runtime-credentials')
    await openshell(
      'provider refresh configure oauth --credential-key OAUTH --strategy oauth2-client-credentials --material client_id=id --material client_secret=secret --secret-material-key client_secret',
    )
    await openshell('provider refresh rotate oauth --credential-key OAUTH')
    await client.importProfile({ id: 'empty' })
    await openshell('provider create --name empty --type empty')
    // The static key has a placeholder that is tied to a revision, and so changes with each renewal.
    await client.importProfile({ id: 'static', credentials: [{ name: 'key', env_vars: ['STATIC'] }], endpoints })
    await stage.run('openshell', '-g lab provider create --name static --type static --credential STATIC'.split(' '), {
      env: { ...stage.env, STATIC: 'static-value' },
    })
    p.declare(echo('a', { ...client.spec, providers: ['oauth', 'static'] }))
    await p.apply()
    const [pid, oauth, staticPlaceholder] = [
      await getPid(),
      await getPlaceholder('OAUTH'),
      await getPlaceholder('STATIC'),
    ]

    await openshell('provider refresh rotate oauth --credential-key OAUTH')
    for (const name of ['oauth', ...Object.keys(p.registry().a.credentials)])
      await openshell(`provider update ${name} --config note=changed`)
    await openshell('sandbox provider attach a empty')
    await setTimeout(PROPAGATION_MS)
    expect(await getPlaceholder('STATIC')).not.toBe(staticPlaceholder)
    expect([kinds(await p.apply()), await getPid()]).toEqual([[], pid])
    expect(await post(oauth, '{}', client.otherServer)).toBe(`200 "Bearer token-${tokenCount}"`)

    await stage.run('openshell', '-g lab provider update static --credential STATIC --wait'.split(' '), {
      env: { ...stage.env, STATIC: 'rotated-value' },
    })
    expect(kinds(await p.apply())).toEqual(['agent.stop', 'agent.start'])
  })

  test('a provider without a stable placeholder gets one at a restart, and not before', async () => {
    p.declare(echo('a', client.spec))
    await p.apply()
    const [name] = Object.keys(p.registry().a.credentials)
    const profile = JSON.parse((await openshell(`provider profile export ${name} -o json`)).stdout)
    profile.credentials[0].stable_placeholder = false
    p.write('profile.json', JSON.stringify(profile))
    await stage.openshell('provider', 'profile', 'update', name, '-f', join(p.dir, 'profile.json'))
    await until(async () => /:v\d+_TOKEN$/.test(await getPlaceholder('TOKEN')), 2 * PROPAGATION_MS)
    expect(kinds(await p.apply())).toEqual(['agent.stop', 'agent.start'])
    expect(kinds(await p.plan())).toEqual([])

    expect((await p.run('restart', 'a')).exitCode).toBe(0)
    const placeholder = await getPlaceholder('TOKEN')
    expect(placeholder).toMatch(/:s[\da-f]{64}_TOKEN$/)
    expect([await post(placeholder), kinds(await p.plan())]).toEqual(['200 "Bearer first-value"', []])
  })

  test('a name that is looked up and never connected to is listed as denied', async () => {
    await client.runNode(`require('node:dns').lookup('lookup-only.test', () => {})`)
    const findDenial = async () =>
      (await p.json('logs', 'a', '--denied')).denials.find(({ host }) => host === 'lookup-only.test')
    expect(await until(findDenial, 2 * PROPAGATION_MS)).toMatchObject({
      allow: expect.stringMatching(/^- "lookup-only.test"/),
    })
  })
})

describe.skipIf(!RELEASED)('a sandbox that the last release created', () => {
  const client = useClient(stage)
  const { p, post, getPlaceholder, getPid } = client

  test('starts sending its credential over http://, with no restart', async () => {
    await stage.engine(['build', '-t', 'plain:1', 'dist/agents/echo'])
    p.declare(echo('a', { ...client.spec, image: 'plain:1' }))
    const options = { cwd: p.dir, env: p.env, extendEnv: false, stdin: 'ignore' }
    await execa(process.execPath, [join(RELEASED, 'dist/sandkeeper.cjs'), 'reconcile'], options)
    const [pid, placeholder] = [await getPid(), await getPlaceholder('TOKEN')]
    expect(await post(placeholder)).toMatch(/^500 .*credential_unavailable/)

    expect(kinds(await p.apply())).toEqual(['policy.set'])
    expect([await post(placeholder), await getPid()]).toEqual(['200 "Bearer first-value"', pid])
    expect(kinds(await p.plan())).toEqual([])
  })
})
