// What OpenShell 0.1 refuses, and that no sandbox is deleted for it. It runs on the stand-in and on real OpenShell.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import { health } from '../support/net.ts'
import { echo, kinds } from '../support/project.ts'
import { useProject } from '../support/stage.ts'

const NAME = 'preflight'
const binaries = [{ path: '/usr/bin/curl' }]
const endpoint = { host: 'a.example.com', port: 443, protocol: 'rest', access: 'full', enforcement: 'enforce' }
const withEndpoint = (fields) => ({ network_policies: { own: { endpoints: [{ ...endpoint, ...fields }], binaries } } })
const getErrors = ({ problems }) => problems.filter(({ severity }) => severity === 'error')

export function preflightContract(stage) {
  describe('a spec that OpenShell refuses', () => {
    const p = useProject(stage)
    const getAgent = () => health(p.registry()[NAME].ports.api)
    let agent

    beforeAll(async () => {
      p.env.KEY = 'the-value-of-the-key'
      p.declare(echo(NAME))
      await p.apply()
      agent = await getAgent()
      expect(agent).toMatchObject({ sandbox: NAME })
    })

    const paths = Array.from({ length: 256 }, (_, index) => `/data/${index}`)
    const credentials = Object.fromEntries(
      Array.from({ length: 33 }, (_, index) => [`TOKEN_${index}`, { fromEnv: 'KEY', hosts: ['a.example.com'] }]),
    )
    test.each([
      ['an unknown field', { policy: withEndpoint({ compress_requests: true }) }, /unknown field .*compress_requests/],
      ['too many paths', { policy: { filesystem_policy: { read_only: paths } } }, /too many filesystem paths/],
      ['too many providers', { credentials }, /needs 33 providers/],
    ])('for %s is refused when planning', async (_, spec, reason) => {
      p.declare(echo(NAME, { ...spec, resources: { cpu: 1 } }))
      const plan = await p.plan('--allow-replace')
      expect(getErrors(plan)).toMatchObject([{ code: 'openshell.rejected', message: expect.stringMatching(reason) }])
      expect(plan.steps).toEqual([])
    })

    const dockerfile = readFileSync('dist/agents/echo/Dockerfile', 'utf8').replace(/^CMD .*/m, 'ENTRYPOINT []')
    test.each([
      ['an image without a command', { image: { build: '../image' } }, /has neither CMD nor ENTRYPOINT/],
      ['a GPU that the host lacks', { resources: { gpu: 1 } }, /resources\.gpu is 1, but the gateway has 0 GPUs/],
      ['a driverConfig that is not permitted', { openshell: { driverConfig: { docker: { mounts: [] } } } }, /disabled/],
      ['a mount that is not permitted', { mounts: [{ from: '../image', to: '/mnt/image' }] }, /allow_driver_config/],
    ])('for %s leaves the agent running', async (_, spec, reason) => {
      p.write('image/Dockerfile', dockerfile)
      p.write('image/sandkeeper-echo.cjs', readFileSync('dist/agents/echo/sandkeeper-echo.cjs'))
      p.declare(echo(NAME, spec))
      const result = await p.json('reconcile', '--allow-replace')
      expect(getErrors(result)[0].message).toMatch(reason)
      expect(result.steps.filter(({ downtime, destructive }) => downtime || destructive)).toEqual([])
      expect(await getAgent()).toEqual(agent)
    })

    test('a first create names an image without a command, and leaves no sandbox', async () => {
      p.declare(echo(NAME), echo('second', { image: { build: '../image' } }))
      const result = await p.json('reconcile')
      expect(getErrors(result)).toMatchObject([{ message: expect.stringMatching(/has neither CMD nor ENTRYPOINT/) }])
      expect((await stage.openshell('sandbox', 'list')).stdout).not.toContain('second')
      await p.run('destroy', 'second', '--yes')
    })

    test('a field of a later patch release is applied, and a rule without binaries is a warning', async () => {
      const { network_policies } = withEndpoint({ forward_request_id: true, forward_trace_context: true })
      const unused = { endpoints: [{ host: 'b.example.com', port: 443 }] }
      p.write('policy.json', JSON.stringify({ network_policies: { ...network_policies, unused } }))
      p.declare(echo(NAME, { policy: join(p.dir, 'policy.json') }))
      expect(kinds(await p.apply())).toContain('policy.set')
      expect(await p.plan()).toMatchObject({ steps: [], problems: [{ code: 'spec.policy', severity: 'warning' }] })
      expect((await stage.openshell('policy', 'get', NAME, '--base')).stdout).toContain('forward_request_id')
    })

    test('a valid replacement passes the check, which creates nothing', async () => {
      p.declare(echo(NAME, { resources: { memory: '512Mi' } }))
      const applied = kinds(await p.apply('--allow-replace'))
      expect(applied.filter((kind) => /^(create\.check|sandbox\.\w+|agent\.stop)$/.test(kind))).toEqual([
        'create.check',
        'agent.stop',
        'sandbox.delete',
        'sandbox.create',
      ])
      const { policy } = JSON.parse((await stage.openshell('policy', 'get', NAME, '--base', '-o', 'json')).stdout)
      expect(policy.filesystem_policy.read_only).toContain('/sys/fs/cgroup')
      expect(policy.filesystem_policy.read_write).toContain('/sandbox')
    })
  })
}
