import { expect, onTestFinished, test } from 'vitest'
import { examineModelServer, withHostsView } from '../../controller/engine/model-server.ts'
import { createDependencies } from '../../controller/wiring.ts'
import { mockOllama } from '../mocks/ollama.ts'
import { startStandIn, VERSIONS } from '../stand-in/index.ts'
import { serve } from '../support/net.ts'
import { BASE, echo, testProject } from '../support/project.ts'

const PORT = BASE + 150
const baseUrl = `http://host.openshell.internal:${PORT}`
const place = { runtime: 'openshell', gateway: 'lab', workspace: 'default' }
const checkOf = (model, url = baseUrl) => ({
  name: 'I',
  kind: 'inference',
  baseUrl: url,
  expects: { dialect: 'ollama', model },
})

async function ollamaAt(address, ...models) {
  const ollama = await mockOllama({ address, port: PORT })
  ollama.pulled.push(...models)
  onTestFinished(ollama.close)
  return ollama
}

/** A gateway whose engine says that its bridge is at 127.0.0.3. */
async function bridged(line) {
  const os = await startStandIn({ version: VERSIONS[line] })
  onTestFinished(os.close)
  os.configure({ bridge: '127.0.0.3' })
  return { os, deps: createDependencies('/nonexistent', os.env) }
}

test('doctor and the condition name what stands in the way, each with its fix', async () => {
  const p = testProject()
  p.declare(echo('a', { inference: { provider: 'ollama', baseUrl: `http://127.0.0.1:${PORT}`, model: 'tiny' } }))
  const start = `OLLAMA_HOST=127.0.0.1:${PORT} OLLAMA_CONTEXT_LENGTH=65536 ollama serve`
  const { checks, exitCode } = await p.json('doctor')
  expect([exitCode, checks.find(({ check }) => check === 'model')]).toMatchObject([
    1,
    {
      status: 'error',
      message: expect.stringContaining('Ollama is not running'),
      next: expect.stringContaining(start),
    },
  ])

  await p.apply()
  await ollamaAt('127.0.0.2')
  expect(await p.condition('a', 'InferenceReachable')).toMatchObject({
    status: 'False',
    reason: 'ServerBoundElsewhere',
    message: expect.stringContaining(start),
  })
})

test('on 0.0 the server must listen on the bridge, and on 0.1 on loopback', async () => {
  const [old, modern] = await Promise.all(['0.0', '0.1'].map(bridged))
  const reasons = (model) =>
    Promise.all([old, modern].map(async ({ deps }) => (await examineModelServer(deps, place, checkOf(model))).reason))
  expect(await reasons('tiny')).toEqual(['ServerNotRunning', 'ServerNotRunning'])
  await ollamaAt('127.0.0.1', 'tiny:latest')
  expect(await reasons('Tiny')).toEqual(['ServerBoundElsewhere', 'Reachable'])
  await ollamaAt('127.0.0.3', 'tiny:8b')
  expect(await reasons('tiny:8b')).toEqual(['Reachable', 'ModelNotListed'])

  const seenFrom = (result, model) => withHostsView(old.deps, place, [checkOf(model)], { name: 'I', ...result })
  expect((await seenFrom({ outcome: 'functional', reason: 'ModelNotListed' }, "it's")).detail).toContain(
    `Run: OLLAMA_HOST=127.0.0.3:${PORT} ollama pull 'it'\\''s'`,
  )
  const unreachable = { outcome: 'transport', reason: 'Unreachable', detail: 'HTTP 502' }
  expect(await seenFrom(unreachable, 'tiny:8b')).toMatchObject({
    reason: 'Unreachable',
    detail: expect.stringContaining('firewall'),
  })
  const denied = { outcome: 'functional', reason: 'PolicyDenied', detail: 'refused' }
  expect(await seenFrom(denied, 'absent')).toMatchObject(denied)
})

test('a server on another machine, or beside a gateway there, is not looked at', async () => {
  const { os, deps } = await bridged('0.0')
  expect(await examineModelServer(deps, place, checkOf('m', 'http://models.example.com'))).toBeUndefined()
  os.addRemoteGateway('other')
  expect(await examineModelServer(deps, { ...place, gateway: 'other' }, checkOf('m'))).toBeUndefined()
})

test("another program on Ollama's port is named", async () => {
  const other = await serve(() => [404, {}])
  onTestFinished(other.close)
  const check = checkOf('tiny', `http://127.0.0.1:${other.port}`)
  expect(
    await examineModelServer(createDependencies('/nonexistent', process.env), { runtime: 'local' }, check),
  ).toMatchObject({ reason: 'WrongServer' })
})
