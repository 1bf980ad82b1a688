import { expect, test } from 'vitest'
import { agent, sandbox } from '../support/project.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()
const image = 'with-python:1'
const command = ['python3', '-m', 'http.server', '{{port}}', '--bind', '127.0.0.1']

test.each([
  ['/usr/bin/curl', { status: 'False', reason: 'PolicyDenied' }],
  ['/usr/bin/python3*', { status: 'True', reason: 'Reachable' }],
])('for an agent on Python whose rules admit %s, InferenceReachable is %j', async (binary, expected) => {
  // The lab's base image has Python.
  await stage.engine(['build', '--tag', image, 'dist/agents/echo'])
  const p = stage.testProject()
  const processes = { api: { command, range: '18700-18709', health: '/' } }
  p.declare(
    agent('server', { home: '/sandbox/.server', binaries: [binary], processes }),
    sandbox('a', { agent: 'server', image, inference: stage.inference }),
  )
  await p.apply()
  expect(await p.condition('a', 'InferenceReachable')).toMatchObject(expected)
})
