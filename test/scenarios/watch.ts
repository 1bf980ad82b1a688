import { readFileSync } from 'node:fs'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { mockVendors, TICKET, VENDOR_SECRETS } from '../mocks/vendors.ts'
import { health, killTunnel, serve } from '../support/net.ts'
import { host } from '../support/project.ts'
import { MODEL_KEY, useProject } from '../support/stage.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'

const EXAMPLE = 'docs/examples/hermes'
const PATIENCE_MS = 240_000

export function watchScenarios(stage) {
  describe('real Hermes under watch', () => {
    const p = useProject(stage)
    const example = parse(readFileSync(`${EXAMPLE}/mail.yaml`, 'utf8')).spec
    const fleet = () => [
      stage.hermes('mail', { ...example, inference: stage.inference }),
      stage.hermes('plain', { heal: { startup: '45s' } }),
    ]
    const portOf = (name) => p.registry()[name].ports.api
    const inside = (name, script) => stage.openshell('sandbox', 'exec', '-n', name, '--', 'sh', '-c', script)
    const starts = (name) =>
      watcher.log().filter(({ sandbox, kind, level }) => sandbox === name && kind === 'agent.start' && level === 'info')
        .length
    let watcher, vendors, webhook

    /** Does the harm, and expects one new agent, the only one, in the same container. */
    async function expectHealed(name, harm) {
      const [before, container, count] = [await p.launchRecord(name), await stage.container(name), starts(name)]
      await harm(before.pid)
      await until(() => starts(name) > count, PATIENCE_MS)
      const after = await p.launchRecord(name)
      expect([after.pid, after.startTime]).not.toEqual([before.pid, before.startTime])
      expect(await stage.processes(name, ' gateway run')).toMatchObject([
        { pid: after.pid, ...(stage.live && { uid: before.uid }) },
      ])
      if (stage.live) expect(after.uid).toBeGreaterThan(0)
      expect(await stage.container(name)).toBe(container)
      await until(() => health(portOf(name)))
    }

    beforeAll(async () => {
      vendors = await mockVendors()
      webhook = await serve(() => [200, 'ok'])
      Object.assign(p.env, VENDOR_SECRETS, { HOOK: `http://127.0.0.1:${webhook.port}/hook` })
      p.write(
        'specs/host.yaml',
        stringify(host({ portRanges: stage.portRanges, alerts: { webhook: { fromEnv: 'HOOK' } } })),
      )
      p.write('specs/check_mail.py', readFileSync(`${EXAMPLE}/check_mail.py`))
      await stage.routeVendors('mail', vendors.port)
      p.declare(...fleet())
      await p.apply()
      watcher = await startWatcher(p, '--resync', '10s', '--listen', '0')
      await until(async () => (await watcher.get('/readyz')).ok)
    })
    afterAll(async () => {
      await Promise.all([watcher?.stop(), vendors.close(), webhook.close()])
    })

    test('a killed forward comes back, and nothing else is touched', async () => {
      await killTunnel(portOf('plain'))
      await until(() => watcher.steps('plain').length > 0)
      expect(await health(portOf('plain'))).toMatchObject({ status: 'ok' })
      expect(watcher.steps('plain')).toEqual(['forward.start'])
    })

    test('a killed agent comes back, and then passes the model, Slack and Outlook checks through the proxy', async () => {
      await expectHealed('mail', (pid) => inside('mail', `kill -KILL ${pid}`))
      // The proxy hashes each program the first time that it calls out, which can outlast a check's patience.
      let checks
      for (let tries = 0; tries < 4 && !checks?.every(({ status }) => status === 'True'); tries++) {
        const { conditions } = (await p.json('status', 'mail', '--refresh')).sandboxes[0]
        checks = conditions.filter(({ type }) => /Reachable|Check/.test(type))
      }
      expect(checks, JSON.stringify(checks)).toMatchObject([
        { type: 'Check/outlook', status: 'True' },
        { type: 'InferenceReachable', status: 'True', reason: 'Reachable' },
        { type: 'SlackReachable', status: 'True' },
      ])
      for (const secret of [...Object.values(VENDOR_SECRETS), TICKET])
        expect(watcher.text() + p.transcript.join()).not.toContain(secret)
    })

    test('a frozen agent is replaced', () => expectHealed('plain', (pid) => inside('plain', `kill -STOP ${pid}`)))

    test('a freeze that fails only a probe or two causes nothing', async () => {
      const { pid, uptime } = await p.launchRecord('plain')
      await until(() => Number.parseFloat(readFileSync('/proc/uptime', 'utf8')) > uptime + 45)
      const steps = watcher.steps('plain')
      await inside('plain', `kill -STOP ${pid}; (sleep 6; kill -CONT ${pid}) </dev/null >/dev/null 2>&1 & sleep 0`)
      expect((await p.plan('--name', 'plain')).steps).toEqual([])
      expect([(await p.launchRecord('plain')).pid, watcher.steps('plain')]).toEqual([pid, steps])
    })

    test('a hand-edited policy is restored', async () => {
      const live = async () =>
        JSON.parse((await stage.openshell('policy', 'get', 'plain', '--base', '-o', 'json')).stdout).policy
      p.write('edit.yaml', JSON.stringify({ ...(await live()), network_policies: {} }))
      await stage.openshell('policy', 'set', 'plain', '--policy', `${p.dir}/edit.yaml`)
      await until(() => watcher.steps('plain').includes('policy.set'))
      expect(await live()).toHaveProperty('network_policies.sandkeeper_model')
    })

    test('an agent that was started as root is replaced by a proper one', () =>
      expectHealed('plain', async (pid) => {
        await p.run('pause', 'plain')
        await inside('plain', `kill -KILL ${pid}`)
        await stage.startAsRoot(
          'plain',
          'cd $R/sandbox/.hermes && rm -rf logs gateway.lock && HERMES_HOME=$PWD exec hermes gateway run',
        )
        await until(async () => (await p.condition('plain', 'AgentHealthy')).reason === 'Unmanaged')
        await p.run('resume', 'plain')
      }))

    test('a revoked model key shows in status, is told once, and restarts nothing', async () => {
      const steps = ['mail', 'plain'].map(watcher.steps)
      const told = (words) => webhook.requests.filter(({ body }) => JSON.parse(body).text.includes(`plain: ${words}`))
      // The check may have run while the policy lacked its rule. That alarm must end first.
      await until(() => told('InferenceReachable fails').length === told('recovered: Inference').length, PATIENCE_MS)
      webhook.requests.length = 0
      stage.model.key = 'another-key'
      onTestFinished(() => void (stage.model.key = MODEL_KEY))
      await until(() => told('InferenceReachable fails').length > 0, PATIENCE_MS)
      expect(await p.condition('plain', 'InferenceReachable')).toMatchObject({ status: 'False', reason: 'KeyRefused' })
      expect([['mail', 'plain'].map(watcher.steps), told('InferenceReachable fails').length]).toEqual([steps, 1])
    })

    test('an agent that can never start ends Stalled, with one alert, while its neighbour is served', async () => {
      p.declare(...fleet(), stage.hermes('doomed', { env: { PYTHONHOME: '/nowhere' } }))
      await until(() => watcher.steps('doomed').includes('heal.stall'), PATIENCE_MS)
      await killTunnel(portOf('plain'))
      await until(() => health(portOf('plain')))
      expect(await p.condition('doomed', 'Stalled')).toMatchObject({ status: 'True' })
      expect(watcher.steps('doomed').filter((kind) => kind === 'agent.start')).toHaveLength(3)
      expect(webhook.requests.filter(({ body }) => body.includes('doomed'))).toHaveLength(1)
      expect(await (await watcher.get('/metrics')).text()).toContain('sandkeeper_sandbox_stalled{sandbox="doomed"} 1')
    })

    test('after a restart of the gateway, the agent comes back', async () => {
      const count = starts('plain')
      await stage.restartGateway()
      await until(async () => starts('plain') > count && (await health(portOf('plain'))), PATIENCE_MS)
      expect((await p.run('chat', 'plain', 'hello')).stdout).toBe('mock answer')
    })
  })
}
