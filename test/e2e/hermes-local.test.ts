import { readFileSync } from 'node:fs'
import { expect, onTestFinished, test } from 'vitest'
import { mockModel } from '../mocks/model.ts'
import { HERMES_BIN } from '../stand-in/index.ts'
import { sandbox, testProject } from '../support/project.ts'

test.skipIf(!HERMES_BIN)('real Hermes answers on the local runtime, with the help of a mock model', async () => {
  const model = await mockModel('local-model-key')
  onTestFinished(model.close)
  // Hermes looks for updates at start. A proxy that nobody runs keeps that on this machine.
  const offline = { HTTPS_PROXY: 'http://127.0.0.1:1', NO_PROXY: '127.0.0.1' }
  const p = testProject({ env: { PATH: `${HERMES_BIN}:${process.env.PATH}`, MODEL_KEY: model.key, ...offline } })
  const inference = { baseUrl: `http://127.0.0.1:${model.port}/v1`, model: 'mock', apiKey: { fromEnv: 'MODEL_KEY' } }
  p.declare(sandbox('hermes', { agent: 'hermes', inference }))
  await p.apply()
  expect((await p.run('chat', 'hermes', 'hello')).stdout).toBe('mock answer')
  expect((await p.plan()).steps).toEqual([])

  model.key = 'revoked'
  await p.run('chat', 'hermes', 'my zebra is ill')
  const bundle = readFileSync((await p.json('doctor', '--bundle', 'report.json')).bundle, 'utf8')
  expect(bundle).toMatch(/WARNING agent\.[\w.]+ .*HTTP 401/)
  expect(bundle).not.toMatch(/zebra|hello|mock answer|local-model-key/)
})
