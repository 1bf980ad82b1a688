import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { fromSops, recoveryScenarios } from '../scenarios/recovery.ts'
import { MODEL_KEY } from '../support/stage.ts'
import { startS3 } from './s3.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()

recoveryScenarios(async () => {
  const [s3] = await Promise.all([startS3(), stage.startGateway('west')])
  await stage.run('openshell', ['gateway', 'select', 'lab'])
  // OpenShell files its forwards by the sandbox's name alone, so the second host needs a folder of its own.
  const XDG_CONFIG_HOME = join(stage.env.HOME, 'config-west')
  cpSync(stage.env.XDG_CONFIG_HOME, XDG_CONFIG_HOME, { recursive: true })
  return {
    hosts: {
      east: { spec: { openshell: { gateway: 'lab' } }, env: stage.env },
      west: { spec: { openshell: { gateway: 'west' } }, env: { ...stage.env, XDG_CONFIG_HOME } },
    },
    backup: {
      repository: `s3:${s3.url}/agents`,
      env: { AWS_ACCESS_KEY_ID: fromSops('accessKey'), AWS_SECRET_ACCESS_KEY: fromSops('secretKey') },
    },
    secrets: { accessKey: s3.accessKey, secretKey: s3.secretKey, model: MODEL_KEY },
    allow: ['backup'],
    agent: (name, spec) =>
      stage.hermes(name, { inference: { ...stage.inference, apiKey: fromSops('model') }, ...spec }),
    command: 'gateway run',
    patienceMs: 180_000,
    async memory(p, name) {
      const headers = { authorization: `Bearer ${(await p.run('key', name)).stdout}`, connection: 'close' }
      return (await fetch(`http://127.0.0.1:${p.registry()[name].ports.api}/api/sessions`, { headers })).text()
    },
    async lose(p) {
      for (const { tunnels } of Object.values(p.registry()))
        for (const { pid } of Object.values(tunnels)) process.kill(pid, 'SIGKILL')
      await stage.resetGateway('lab')
      await stage.engine(['rm', '--force', ...(await stage.engine(['ps', '-aq'])).stdout.split('\n')])
    },
    close: s3.close,
  }
})
