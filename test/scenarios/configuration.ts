import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { mockMcp } from '../mocks/mcp.ts'
import { mockTelegram } from '../mocks/telegram.ts'
import { applyInProcess } from '../support/in-process.ts'
import { codes, kinds, sandbox } from '../support/project.ts'
import { MODEL_KEY, useProject } from '../support/stage.ts'
import { until } from '../support/until.ts'

const CRM_KEY = 'crm-key-77aa01c3'
const BOT_TOKEN = '4242:bot-token-c0ffee'

/** Two sandboxes share the changes, so that neither waits long on Hermes's limit of five starts in two minutes. */
export function configurationScenarios(stage) {
  describe('changing real Hermes in place', () => {
    const p = useProject(stage)
    const specs = { tools: {}, keys: {} }
    const change = (name, fields) => {
      Object.assign(specs[name], fields)
      p.declare(...Object.entries(specs).map(([each, spec]) => stage.hermes(each, spec)))
    }
    const config = async (name) => parse(await p.sh(name, 'cat .hermes/config.yaml'))
    const containers = () => Promise.all(Object.keys(specs).map(stage.container))
    let mcp, telegram, original

    beforeAll(async () => {
      mcp = await mockMcp(CRM_KEY, stage.listen)
      telegram = await mockTelegram(BOT_TOKEN, stage.listen)
      Object.assign(p.env, { CRM_KEY, BOT_TOKEN })
      change('tools', {})
      await p.apply()
      original = await containers()
    })
    afterAll(async () => {
      stage.model.key = MODEL_KEY
      await Promise.all([mcp.close(), telegram.close()])
    })

    test("a changed SOUL.md reaches the model's prompt", async () => {
      p.write('specs/soul.md', 'You speak only of lighthouses.')
      change('tools', { files: { 'SOUL.md': { from: 'soul.md' } } })
      await p.apply()
      await p.run('chat', 'tools', 'who are you?')
      expect(JSON.stringify(stage.model.chats.at(-1).messages[0])).toContain('You speak only of lighthouses.')
    })

    test('an MCP change keeps an edit made between our read and our write', async () => {
      const crm = {
        url: `${stage.url(mcp)}/mcp`,
        headers: { Authorization: { fromEnv: 'CRM_KEY', prefix: 'Bearer ' } },
      }
      change('tools', { mcpServers: { crm } })
      const edit = [
        'sandbox',
        'exec',
        '-n',
        'tools',
        '--',
        'sh',
        '-c',
        'echo "timezone: UTC # theirs" >> .hermes/config.yaml',
      ]
      let edited = false
      const outcomes = await applyInProcess(p, async (operation, request) => {
        if (operation !== 'file.swap' || request.file !== 'config.yaml' || edited) return
        edited = true
        await stage.openshell(...edit)
      })
      expect(outcomes.flatMap(({ problems }) => problems)).toEqual([])
      expect(await config('tools')).toMatchObject({ timezone: 'UTC', mcp_servers: { crm: { url: crm.url } } })
    })

    test('the agent calls a tool behind a key that the sandbox never held', async () => {
      await until(async () =>
        (await p.run('chat', 'tools', `call the tool ${Date.now()}`)).stdout.includes('customer-4711'),
      )
      expect(await stage.holds('tools', CRM_KEY)).toBe(false)
    })

    test('Telegram answers the allowed user, and not another', async () => {
      change('keys', {
        channels: {
          telegram: { botToken: { fromEnv: 'BOT_TOKEN' }, apiUrl: stage.url(telegram), allowedUsers: ' 1001, ' },
        },
      })
      await p.apply()
      await until(() => telegram.state.polls > 1)
      telegram.say(2002, 'a stranger speaks')
      telegram.say(1001, 'the owner speaks')
      await until(() => telegram.sent.some(({ chat, text }) => chat === 1001 && text.includes('mock answer')))
      expect(telegram.state.confirmed).toBe(2)
      expect(telegram.sent.filter(({ chat }) => chat !== 1001)).toEqual([])
      expect(JSON.stringify(stage.model.chats)).not.toContain('a stranger speaks')
      expect(await stage.holds('keys', BOT_TOKEN)).toBe(false)
    })

    test('a line in .env that would admit everyone is commented out', async () => {
      await p.sh('keys', 'printf "OTHER=kept\\nexport TELEGRAM_ALLOW_ALL_USERS=true\\n" >> .hermes/.env')
      const steps = (await p.apply()).steps.filter(({ kind }) => kind !== 'agent.pace' && kind !== 'agent.await')
      const reason = '.env overrides TELEGRAM_ALLOW_ALL_USERS'
      expect(steps).toMatchObject([{ kind: 'agent.stop', reason }, { kind: 'env.disarm' }, { kind: 'agent.start' }])
      expect(await p.sh('keys', 'tail -n 2 .hermes/.env')).toBe(
        'OTHER=kept\n# overridden by sandkeeper: export TELEGRAM_ALLOW_ALL_USERS=true',
      )
    })

    test('a hand-edited policy is restored, and network rules change without a restart', async () => {
      const launch = await p.launchRecord('tools')
      const live = async () =>
        JSON.parse((await stage.openshell('policy', 'get', 'tools', '--base', '-o', 'json')).stdout).policy
      const evil = {
        name: 'evil',
        endpoints: [{ host: 'evil.example.com', port: 443 }],
        binaries: [{ path: '/usr/bin/curl' }],
      }
      p.write('edit.yaml', JSON.stringify({ ...(await live()), network_policies: { evil } }))
      await stage.openshell('policy', 'set', 'tools', '--policy', `${p.dir}/edit.yaml`, '--wait')

      const { steps } = await p.apply()
      expect(steps).toMatchObject([{ kind: 'policy.set', reason: 'the live policy was edited by hand' }])
      expect(steps[0].changes).toContainEqual({ what: 'evil.example.com:443', before: 'allowed' })
      expect(Object.keys((await live()).network_policies).sort()).toEqual(['sandkeeper_mcp_crm', 'sandkeeper_model'])

      const get = () => p.sh('tools', `curl -s -o /dev/null -w '%{http_code}' ${stage.url(telegram)}/; echo " $?"`)
      // On 0.1 there is no proxy to answer: the connection itself is refused, which is curl's status 7.
      expect(await get()).toBe(stage.line === '0.1' ? '000 7' : '403 0')
      const refused = async () =>
        (await p.json('logs', 'tools', '--denied')).denials.find(({ port }) => port === telegram.port)
      change('tools', { network: { allow: parse((await until(refused)).allow) } })
      await p.apply()
      expect(await get()).toBe('401 0')
      expect(await p.launchRecord('tools')).toEqual(launch)
    })

    test('after a rotation the model sees only the new key', async () => {
      stage.model.key = p.env.MODEL_KEY = 'rotated-key-90b1d2e3'
      const refused = await p.run('chat', 'keys', 'hello')
      expect(refused).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('Incorrect API key') })
      await p.apply()
      stage.model.requests.length = 0
      for (const name of Object.keys(specs)) expect((await p.run('chat', name, 'hello')).stdout).toBe('mock answer')
      const sent = stage.model.requests.flatMap(({ headers }) => headers.authorization ?? [])
      expect(new Set(sent)).toEqual(new Set([`Bearer ${stage.model.key}`]))
    })

    test('a configuration that the agent cannot start on is rolled back, and stays Stalled', async () => {
      const before = await config('keys')
      // Hermes refuses to start with a channel that is open to all without saying so.
      change('keys', {
        agentConfig: { platforms: { wecom: { enabled: true, extra: { dm_policy: 'open' } } } },
        heal: { startup: '30s' },
      })
      const failed = await p.json('reconcile')
      expect(failed.exitCode).toBe(1)
      expect(codes(failed)).toEqual([expect.stringMatching(/^agent\./), 'spec.stalled'])
      expect(await config('keys')).toEqual(before)
      expect((await p.run('chat', 'keys', 'hello')).stdout).toBe('mock answer')
      expect(await p.json('reconcile')).toMatchObject({ steps: [], problems: [{ code: 'spec.stalled' }], exitCode: 1 })

      change('keys', { agentConfig: undefined, heal: undefined })
      expect(kinds(await p.apply())).toEqual(['spec.accept'])
    })

    test('through all of it, the containers stayed the same and no secret was printed', async () => {
      expect(await containers()).toEqual(original)
      for (const secret of [MODEL_KEY, p.env.MODEL_KEY, CRM_KEY, BOT_TOKEN])
        expect(p.transcript.join()).not.toContain(secret)
    })
  })
}

export function openClawScenarios(stage) {
  test('real OpenClaw answers a chat beside Hermes', async () => {
    const p = stage.testProject()
    const mcp = await mockMcp(CRM_KEY, stage.listen)
    const crm = { url: `${stage.url(mcp)}/mcp`, headers: { Authorization: { fromEnv: 'CRM_KEY', prefix: 'Bearer ' } } }
    p.env.CRM_KEY = CRM_KEY
    p.declare(
      stage.hermes('hermes'),
      sandbox('claw', { agent: 'openclaw', inference: stage.inference, mcpServers: { crm }, heal: { startup: '5m' } }),
    )
    await p.apply()
    for (const name of ['claw', 'hermes'])
      expect(await p.run('chat', name, 'hello')).toMatchObject({ stderr: '', stdout: 'mock answer' })
    expect(mcp.requests.filter(({ body }) => body.includes('tools/list')).at(-1).headers.authorization).toBe(
      `Bearer ${CRM_KEY}`,
    )
    expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
    const { snapshots, problems } = await p.json('snapshot', 'create', 'claw')
    expect(problems).toEqual([])
    const [{ file }] = snapshots
    expect((await stage.run('tar', ['-xzOf', file], { encoding: 'latin1' })).stdout).toContain('mock answer')
    await mcp.close()
  })
}
