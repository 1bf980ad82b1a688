import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { killTunnel, serve } from '../support/net.ts'
import { BASE, codes, echo, host, RANGES, testProject } from '../support/project.ts'

test('one-shot runs alert once on a sandbox that is not Ready for notReadyAfter, and once at the end', async () => {
  const webhook = await serve(() => [200, {}])
  onTestFinished(webhook.close)
  const listAlerts = () => webhook.requests.map(({ body }) => JSON.parse(body).text)
  const alerts = { webhook: { fromEnv: 'HOOK' }, notReadyAfter: '2s' }
  const project = testProject({ env: { HOOK: `http://127.0.0.1:${webhook.port}/` } })
  project.write('specs/host.yaml', stringify(host({ runtime: 'local', portRanges: RANGES, alerts }, 'east')))
  project.declare(echo('a'))
  await project.apply()

  await killTunnel(BASE)
  const squatter = await serve(() => [200, {}], { port: BASE })
  onTestFinished(squatter.close)
  expect([codes(await project.json('reconcile')), listAlerts()]).toEqual([['forward.conflict'], []])
  await sleep(2000)
  for (let run = 0; run < 2; run++) await project.run('reconcile')
  await squatter.close()
  for (let run = 0; run < 2; run++) await project.apply()
  expect(listAlerts()).toEqual([
    expect.stringMatching(new RegExp(`\\(Host east\\): a: not Ready for \\d+ s: port ${BASE} is held`)),
    expect.stringMatching(/\(Host east\): a: recovered: the outage has ended after \d+ s/),
  ])
  const { events } = await project.json('events', 'a')
  expect(events.filter(({ kind }) => kind === 'alarm')).toHaveLength(2)
})
