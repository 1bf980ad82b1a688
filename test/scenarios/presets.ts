import { appendFileSync } from 'node:fs'
import { expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { SERVICES } from '../../reconcilers/spec/presets/built-in/index.ts'
import { serve } from '../support/net.ts'
import { echo, kinds } from '../support/project.ts'

export function presetScenario(stage) {
  test('the gateway takes every preset beside credentials for their hosts, and enforces one from a file', async () => {
    const p = stage.testProject()
    const wiki = await serve(() => [200, {}], stage.listen)
    onTestFinished(wiki.close)
    const rules = ['GET /**', 'POST /*/*/search']
      .map((each) => each.split(' '))
      .map(([method, path]) => ({ allow: { method, path } }))
    const endpoint = { host: 'host.openshell.internal', port: wiki.port, protocol: 'rest', enforcement: 'enforce' }
    const endpoints = [{ ...endpoint, tls: 'terminate', rules }]
    const network_policies = { wiki: { name: 'wiki', endpoints, binaries: [{ path: '/usr/bin/curl' }] } }
    p.write('specs/wiki.yaml', stringify({ preset: { name: 'wiki', description: 'A wiki' }, network_policies }))

    // Nothing is sent to these hosts. They are here to overlap the presets, with settings that the presets lack.
    const credentials = {
      TOKEN: { fromEnv: 'MODEL_KEY', hosts: ['acme.atlassian.net', 'api.github.com'], placement: 'body' },
    }
    const allow = ['wttr.in', { host: 'graph.microsoft.com', allowEncodedSlash: true }]
    const declare = (...presets) => p.declare(echo('a', { credentials, network: { presets, allow } }))

    declare(...Object.keys(SERVICES))
    await p.apply()
    declare(...Object.keys(SERVICES), 'wiki.yaml')
    const launch = await p.launchRecord('a')
    const { steps } = await p.apply()
    expect(steps.find(({ kind }) => kind === 'policy.set').changes).toMatchObject([
      { what: `host.openshell.internal:${wiki.port}`, after: 'allowed by preset wiki (GET, some POST)' },
    ])
    const requests = ['GET /', 'POST /a/b/search', 'POST /a/b/edit', 'DELETE /page'].map((each) =>
      each.replace(' ', ` ${stage.url(wiki)}`),
    )
    const script = requests.map((each) => `curl -s -o /dev/null -w '%{http_code} ' -X ${each}`).join('; ')
    expect(await p.sh('a', script)).toBe('200 200 403 403 ')
    expect([kinds(await p.plan()), await p.launchRecord('a')]).toEqual([[], launch])

    // The refusal is written into the stand-in's log, so that no request names the real service.
    if (stage.live) return
    const refusal = 'HTTP:POST [MED] DENIED POST http://github.com:443/me/site/git-receive-pack [engine:l7]\n'
    appendFileSync(stage.state.path(`${stage.record('a').id}.log`), refusal)
    expect((await p.run('logs', 'a', '--denied')).stdout).toMatch(
      /network\.presets\n.*git-receive-pack.* - github-write$/s,
    )
  })
}
