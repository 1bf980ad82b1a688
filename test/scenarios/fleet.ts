import { existsSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { health, killTunnel, tunnelsOn } from '../support/net.ts'
import { codes, kinds } from '../support/project.ts'
import { MODEL_KEY, useProject } from '../support/stage.ts'
import { killDuring } from '../support/kill.ts'

const MARKER = '/run/nemoclaw/hermes-api-port'

export function fleetScenarios(stage) {
  describe('three Hermes sandboxes', () => {
    const p = useProject(stage)
    const fleet = (beta = {}) => [
      stage.hermes('alpha', { ports: { dashboard: 'auto' } }),
      stage.hermes('beta', beta),
      stage.hermes('gamma'),
    ]
    const names = ['alpha', 'beta', 'gamma']

    test('each gets the next port, and answers through it with the help of the model', async () => {
      p.declare(...fleet())
      const { sandboxes } = await p.apply()
      const { api, dashboard } = stage.hermesPorts
      expect(sandboxes.map(({ ports }) => ports)).toEqual([{ api, dashboard }, { api: api + 1 }, { api: api + 2 }])

      for (const { name, urls } of sandboxes) {
        const headers = {
          authorization: `Bearer ${(await p.run('key', name)).stdout}`,
          'content-type': 'application/json',
        }
        const body = JSON.stringify({ model: name, messages: [{ role: 'user', content: 'hello' }] })
        const completion = await (
          await fetch(`${urls.api}/v1/chat/completions`, { method: 'POST', headers, body })
        ).json()
        expect(completion.choices[0].message.content).toBe('mock answer')
        expect((await (await fetch(`${urls.api}/v1/models`, { headers })).json()).data[0].id).toBe(name)
      }
      expect(await health(dashboard, '/api/status')).toHaveProperty('version')
      expect((await p.plan()).steps).toEqual([])
    })

    test('the model key is nowhere in a sandbox, in our state or in our output', async () => {
      expect(await p.sh('alpha', 'echo $SANDKEEPER_MODEL_KEY')).toMatch(/^openshell:resolve:env:/)
      expect(await stage.holds('alpha', 'mock answer')).toBe(true)
      expect(await stage.holds('alpha', MODEL_KEY)).toBe(false)
      expect((await stage.run('grep', ['-r', MODEL_KEY, p.state], { reject: false })).exitCode).toBe(1)
      expect(p.transcript.join()).not.toContain(MODEL_KEY)
    })

    test('each marker names its own port, and is read-only', async () => {
      for (const [index, name] of names.entries()) {
        expect(await p.sh(name, `cat $R${MARKER}; stat -c %a $R${MARKER} $R/run/nemoclaw`)).toBe(
          `${stage.hermesPorts.api + index}\n444\n755`,
        )
      }
    })

    test('a killed forward, a deleted marker and a stopped sandbox get just their repairs', async () => {
      const before = await Promise.all(['alpha', 'beta'].map((name) => p.launchRecord(name)))
      await killTunnel(stage.hermesPorts.api)
      await stage.asRoot('beta', `rm $R${MARKER}`)
      await stage.openshell('sandbox', 'stop', 'gamma')

      const plan = await p.plan('--detailed-exitcode')
      expect(plan.exitCode).toBe(2)
      expect(kinds(plan, 'alpha')).toEqual(['forward.start'])
      expect(kinds(plan, 'beta')).toEqual(['marker.publish'])
      expect(kinds(plan, 'gamma')).toEqual(['sandbox.start', 'marker.publish', 'agent.start', 'forward.start'])
      expect(kinds(await p.apply())).toEqual(kinds(plan))

      expect(await p.plan('--detailed-exitcode')).toMatchObject({ steps: [], problems: [], exitCode: 0 })
      expect(await Promise.all(['alpha', 'beta'].map((name) => p.launchRecord(name)))).toEqual(before)
      expect((await p.run('chat', 'gamma', 'hello')).stdout).toBe('mock answer')
    })

    test('a new pinned port moves agent, marker and forward, and keeps sandbox and key', async () => {
      const [container, key] = [await stage.container('beta'), (await p.run('key', 'beta')).stdout]
      const port = stage.hermesPorts.api + 7
      p.declare(...fleet({ ports: { api: port } }))
      await p.apply()
      expect(await health(port)).toMatchObject({ status: 'ok' })
      expect(await tunnelsOn(stage.hermesPorts.api + 1)).toEqual([])
      expect(await p.sh('beta', `cat $R${MARKER}`)).toBe(`${port}`)
      expect([await stage.container('beta'), (await p.run('key', 'beta')).stdout]).toEqual([container, key])
    })

    test('destroying one leaves the others, and takes its provider along', async () => {
      expect(codes(await p.json('destroy', 'alpha', '--yes'))).toEqual(['destroy.returns'])
      expect(await health(stage.hermesPorts.api)).toBeUndefined()
      expect((await p.run('chat', 'beta', 'hello')).stdout).toBe('mock answer')
      const listed = JSON.parse((await stage.openshell('provider', 'list', '-o', 'json')).stdout)
      const providers = listed.providers ?? listed
      expect(providers.map(({ name }) => name.split('-')[1]).sort()).toEqual(['beta', 'gamma'])
    })
  })

  describe('runs that overlap or die', () => {
    async function expectOneOfEach(p, names) {
      expect((await p.plan()).steps).toEqual([])
      const ports = names.map((name) => p.registry()[name].ports.api)
      expect(ports).toEqual(names.map((_, index) => stage.hermesPorts.api + index))
      for (const port of ports) expect(await tunnelsOn(port)).toHaveLength(1)
      for (const name of names) expect(await stage.processes(name, ' gateway run')).toHaveLength(1)
    }

    test('eight at once leave one port, one agent and one forward for each sandbox', async () => {
      const p = stage.testProject()
      const names = ['one', 'three', 'two']
      p.declare(...names.map((name) => stage.hermes(name)))
      const runs = await Promise.all(Array.from({ length: 8 }, () => p.apply()))
      expect(runs.flatMap((run) => kinds(run)).filter((kind) => kind === 'agent.start')).toHaveLength(3)
      await expectOneOfEach(p, names)
    })

    test('a SIGKILL during each step in turn is finished by the next run', async () => {
      const p = stage.testProject()
      p.declare(stage.hermes('one'))
      const steps = [
        'credential.put',
        'sandbox.create',
        'marker.publish',
        'config.write',
        'agent.start',
        'forward.start',
      ]
      const journal = await killDuring(p, 'one', ['reconcile'], steps)
      await p.apply()
      await expectOneOfEach(p, ['one'])
      expect(existsSync(journal)).toBe(false)
    })
  })
}
