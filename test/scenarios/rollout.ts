import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { cardOf, CHROMIUM, openPage } from '../support/browser.ts'
import { serve } from '../support/net.ts'
import { host, sandbox } from '../support/project.ts'
import { repositoryFor } from '../support/repository.ts'
import { MODEL_KEY, useProject } from '../support/stage.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'

const REST = ['a', 'b', 'c', 'd']
const ALL = ['canary', ...REST]
const PATIENCE_MS = 400_000

export function rolloutScenarios(stage) {
  describe('five real Hermes agents under a pulling watcher', () => {
    const p = useProject(stage)
    let watcher, webhook, repo
    const alerts = () => webhook.requests.map(({ body }) => JSON.parse(body).text)
    const launches = (names) =>
      Promise.all(names.map((name) => p.launchRecord(name).then(({ pid, startTime }) => [pid, startTime])))
    const eventsOf = async (commit) =>
      (await p.json('events', '-n', '1000')).events.filter((each) => each.commit === commit)
    const watch = async () => {
      const pull = ['--git', repo.url, '--path', 'specs', '--allow', 'env']
      watcher = await startWatcher(p, ...pull, '--poll', '1s', '--listen', '0')
    }
    const logs = (pattern) => until(() => watcher.log().some(({ msg }) => pattern.test(msg)), PATIENCE_MS)
    const commitModel = (model) => {
      const spec = {
        openshell: { gateway: 'lab' },
        portRanges: stage.portRanges,
        alerts: { webhook: { fromEnv: 'HOOK' } },
        rollout: { first: { stage: 'canary' }, batch: 2, soak: '5s' },
        defaults: { agent: 'hermes', inference: { ...stage.inference, model }, verify: { chat: true } },
      }
      p.write('specs/host.yaml', stringify(host(spec)))
      return repo.commit()
    }
    const modelOf = async (name) => {
      expect((await p.run('chat', name, `hello ${name}`)).stdout).toBe('mock answer')
      return stage.model.chats.findLast(({ messages }) => messages.at(-1).content === `hello ${name}`).model
    }

    beforeAll(async () => {
      stage.model.models = ['mock', 'mock-2']
      webhook = await serve(() => [200, 'ok'])
      p.env.HOOK = `http://127.0.0.1:${webhook.port}/hook`
      repo = await repositoryFor(p)
      p.declare(sandbox('canary', {}, { stage: 'canary' }), ...REST.map((name) => sandbox(name, {})))
      await commitModel('mock')
      await watch()
      await until(async () => (await watcher.get('/readyz')).ok, PATIENCE_MS)
      expect((await p.json('status')).sandboxes.map(({ ready }) => ready)).toEqual(ALL.map(() => true))
    })
    afterAll(() => Promise.all([watcher?.stop(), webhook?.close()]))

    test('a wrong model name reaches only the canary, which is rolled back, and the page and an alert say why', async () => {
      const before = await launches(REST)
      const commit = await commitModel('mokc-2')
      const alert = await until(() => alerts().find((text) => text.includes('the rollout is halted')), PATIENCE_MS)
      expect(alert).toMatch(
        new RegExp(`halted at canary: its change was rolled back, .*mokc-2.*commit ${commit.slice(0, 8)}`),
      )

      const status = await p.json('status')
      expect(status.sandboxes.map(({ ready }) => ready)).toEqual(ALL.map(() => true))
      expect(status).toMatchObject({
        rollout: { state: 'halted' },
        failures: [{ sandbox: 'canary', commit, code: 'spec.stalled' }],
      })
      expect(await (await watcher.get('/metrics')).text()).toContain('sandkeeper_rollout_state{state="halted"} 1')
      if (CHROMIUM) {
        const page = await openPage(`http://127.0.0.1:${watcher.log()[0].listen.port}/`)
        await page.getByText('The rollout is halted at canary').waitFor()
        await cardOf(page, 'canary').getByText('mokc-2').waitFor()
      }
      expect([await modelOf('canary'), await launches(REST)]).toEqual(['mock', before])
      expect(new Set((await eventsOf(commit)).map((each) => each.sandbox))).toEqual(new Set(['', 'canary']))
      expect(JSON.stringify([alerts(), status, watcher.text()])).not.toContain(MODEL_KEY)
    })

    test('the mended commit rolls through in batches, with a kill of the watcher half-way', async () => {
      const before = await launches(['c', 'd'])
      const commit = await commitModel('mock-2')
      await until(() => watcher.steps('a').includes('agent.stop'), PATIENCE_MS)
      watcher.child.kill('SIGKILL')
      await watcher.child
      expect(await launches(['c', 'd'])).toEqual(before)

      await watch()
      await logs(/the rollout is complete/)
      const events = await eventsOf(commit)
      const order = events.flatMap(({ kind, sandbox: name, message }) => {
        if (kind === 'rollout') return /^stage (\d).* begins/.exec(message)?.[1] ?? []
        return kind === 'spec.commit' ? name : []
      })
      expect(order.join(' ')).toMatch(/^1 canary 2 (a b|b a) 3 (c d|d c)$/)
      for (const name of ALL) expect([name, await modelOf(name)]).toEqual([name, 'mock-2'])
      await until(() =>
        alerts()
          .at(-1)
          .includes(`the rollout is complete at commit ${commit.slice(0, 8)}`),
      )
      expect(await p.json('status')).toMatchObject({
        exitCode: 0,
        failures: [],
        sandboxes: ALL.map(() => ({ commit })),
      })
    })
  })
}
