import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { createDependencies } from '../../controller/wiring.ts'
import { preflightContract } from '../contract/preflight.ts'
import { must } from '../support/must.ts'
import { echo } from '../support/project.ts'
import { until } from '../support/until.ts'
import { LIVE_LINE } from './lab.ts'
import { useLiveStage } from './stage.ts'

describe.skipIf(LIVE_LINE === '0.0')('OpenShell 0.1', () => {
  const stage = useLiveStage()
  preflightContract(stage)

  test("Node sees the sandbox's memory limit, and /sandbox is open with another WORKDIR", async () => {
    const p = stage.testProject()
    const dockerfile = readFileSync('dist/agents/echo/Dockerfile', 'utf8')
    p.write('image/Dockerfile', `${dockerfile}\nUSER 0\nRUN install -d -o sandbox /app\nUSER sandbox\nWORKDIR /app\n`)
    p.write('image/sandkeeper-echo.cjs', readFileSync('dist/agents/echo/sandkeeper-echo.cjs'))
    p.declare(echo('a', { image: { build: '../image' }, resources: { memory: '512Mi' } }))
    await p.apply()
    expect(await p.sh('a', 'touch /sandbox/file && node -p "process.constrainedMemory()"')).toBe(`${512 << 20}`)
  })

  test('a policy that the sandbox does not load is reported after a minute', async () => {
    const p = stage.testProject()
    p.declare(echo('a'))
    await p.apply()
    const { policy } = JSON.parse((await stage.openshell('policy', 'get', 'a', '--base', '-o', 'json')).stdout)
    const rule = { endpoints: [{ host: 'a.example.com', port: 443 }], binaries: [{ path: '/usr/bin/curl' }] }
    p.write('policy.json', JSON.stringify({ ...policy, network_policies: { rule } }))

    const filters = ['sandbox-name=a', 'isolation-role=supervisor'].flatMap((label) => [
      '--filter',
      `label=openshell.ai/${label}`,
    ])
    const { stdout: supervisor } = await stage.engine(['ps', '-q', ...filters])
    await stage.engine(['pause', supervisor])
    try {
      await stage.openshell('policy', 'set', 'a', '--policy', `${p.dir}/policy.json`)
      const runtime = createDependencies(p.state, p.env).runtime({
        runtime: 'openshell',
        gateway: 'lab',
        workspace: 'default',
      })
      const getLoadError = async () => (await must(runtime.policyStatus('a'))).loadError
      expect(await getLoadError()).toBeUndefined()
      expect(await until(getLoadError, 90_000, 5000)).toBe('revision 2 is still pending, and revision 1 is loaded')
    } finally {
      await stage.engine(['unpause', supervisor])
    }
  })
})
