import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { echoOn, moveScenarios } from '../scenarios/moves.ts'
import { MODEL_KEY } from '../support/stage.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()
const THEIR_KEY = 'their-server-key-0123456789'

moveScenarios(stage, {
  spec: (name, spec) => stage.hermes(name, spec),
  async memory(p, name) {
    const headers = { authorization: `Bearer ${(await p.run('key', name)).stdout}`, connection: 'close' }
    return (await fetch(`http://127.0.0.1:${p.registry()[name].ports.api}/api/sessions`, { headers })).text()
  },
  /** Hermes as the sandbox's main process, with its port and keys in its own files. It uses the first test's image. */
  async handMade(p, name) {
    const port = stage.hermesPorts.api + 5
    const format = ['--format', '{{.Repository}}:{{.Tag}}']
    const [image] = (await stage.engine(['images', 'sandkeeper/hermes', ...format])).stdout.split('\n')
    const policy = join(p.dir, 'policy.json')
    const model = { host: 'host.openshell.internal', port: stage.model.port }
    writeFileSync(
      policy,
      JSON.stringify({
        version: 1,
        filesystem_policy: {
          read_only: ['/usr', '/lib', '/proc', '/etc', '/opt', '/dev/urandom'],
          read_write: ['/sandbox', '/tmp', '/dev/null'],
        },
        process: { run_as_user: 'sandbox', run_as_group: 'sandbox' },
        network_policies: { model: { endpoints: [model], binaries: [{ path: '/usr/bin/python3*' }] } },
      }),
    )
    const config = {
      model: { provider: 'custom', default: 'mock', base_url: stage.inference.baseUrl, api_key: MODEL_KEY },
    }
    const script = [
      'export HERMES_HOME=/sandbox/.hermes; mkdir -p $HERMES_HOME',
      `echo '${JSON.stringify(config)}' > $HERMES_HOME/config.yaml`,
      `printf '%s\\n' API_SERVER_ENABLED=true API_SERVER_PORT=${port} API_SERVER_KEY=${THEIR_KEY} > $HERMES_HOME/.env`,
      'exec hermes gateway run',
    ].join('; ')
    const create = ['sandbox', 'create', '--name', name, '--from', image, '--policy', policy, '--no-auto-providers']
    await stage.openshell(...create, '--detach', '--', 'sh', '-c', script)
    p.env.THEIR_KEY = THEIR_KEY
    return {
      spec: { agent: 'hermes', ports: { api: port }, serverKey: { fromEnv: 'THEIR_KEY' } },
      row: { hermesApiPort: port, dashboardPort: 0 },
      tell: async (_, text) => expect((await p.run('chat', name, text)).stdout).toBe('mock answer'),
    }
  },
})

test('a change of workspace keeps the data, and one that does not exist stops no agent', async () => {
  const { spec, memory } = echoOn(stage)
  const p = stage.testProject()
  p.declare(spec('walker'))
  await p.apply()
  await p.run('chat', 'walker', 'remember the first workspace')

  p.declare(spec('walker', { openshell: { workspace: 'team' } }))
  const refused = await p.json('reconcile', '--allow-replace')
  expect.soft([refused.exitCode, refused.steps.filter(({ downtime }) => downtime)]).toEqual([1, []])
  await stage.openshell('workspace', 'create', '--name', 'team')
  await p.run('resume', 'walker')
  expect(await p.apply('--allow-replace')).toMatchObject({ problems: [], sandboxes: [{ ready: true }] })
  expect(await memory(p, 'walker')).toContain('remember the first workspace')
  expect((await stage.openshell('provider', 'list', '-o', 'json')).stdout).not.toContain('walker')
})
