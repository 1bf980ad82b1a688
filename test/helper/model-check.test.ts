import { expect, onTestFinished, test } from 'vitest'
import { withModelNamed } from '../../reconcilers/compare/model-check.ts'
import { keyFor, mockServices } from '../mocks/services.ts'
import { helperIn, HOME } from '../support/helper.ts'
import { serve } from '../support/net.ts'

/** Each row is a check and the reason that it should give. They share one call of the helper. */
async function expectReasons(handle, rows, literal = {}) {
  const server = await serve(handle)
  onTestFinished(server.close)
  const checks = rows.map(([path, expects, keyVariable], index) => ({
    name: `${index}`,
    kind: 'inference',
    baseUrl: `http://127.0.0.1:${server.port}${path}`,
    keyVariable,
    expects: { dialect: 'openai', isNamed: true, ...expects },
  }))
  const environment = { home: HOME, name: 'a', templates: {}, literal, unset: [], aliases: {} }
  const results = await helperIn().call('checks', { checks, environment, port: 1 })
  expect(results.map(({ outcome, reason }) => `${outcome} ${reason}`)).toEqual(rows.map((row) => row.at(-1)))
  expect(new Set(server.requests.map(({ method }) => method))).toEqual(new Set(['GET']))
  return results.map((result) => withModelNamed(result, checks).detail)
}

test('each dialect shows its key and looks for its model', async () => {
  const roots = {
    openai: ['api.openai.com', '/v1'],
    anthropic: ['api.anthropic.com', '/v1/'],
    gemini: ['generativelanguage.googleapis.com', '/v1beta'],
  }
  const rows = Object.entries(roots).flatMap(([dialect, [host, path]]) => [
    [`/as/${host}${path}`, { dialect, model: 'first' }, dialect, 'ok Reachable'],
    [`/as/${host}${path}`, { dialect, model: 'first' }, 'WRONG', 'functional KeyRefused'],
    [`/as/${host}${path}`, { dialect, model: 'a/b-ü' }, dialect, 'functional ModelNotListed'],
  ])
  const ollama = (model, reason) => ['/as/ollama', { dialect: 'ollama', model }, undefined, reason]
  const keys = Object.fromEntries(Object.entries(roots).map(([dialect, [host]]) => [dialect, keyFor(host)]))
  const details = await expectReasons(
    mockServices().answer,
    [...rows, ollama('First', 'ok Reachable'), ollama('first:7b', 'functional ModelNotListed')],
    { ...keys, WRONG: 'wrong' },
  )
  expect([details[2], details.at(-1)]).toEqual([
    '"a/b-ü" is not among the models that the endpoint lists',
    'Ollama does not have "first:7b". Run: ollama pull first:7b',
  ])
})

test('an alias, a long list, a public list and an odd answer are each taken for what they are', async () => {
  const padding = Array.from({ length: 2000 }, (_, index) => ({ id: `m${index}`, description: 'x'.repeat(400) }))
  const answers = {
    '/long/models': [200, { data: [...padding, { id: 'a/last' }] }],
    '/long/key': [401, {}],
    '/short/models': [200, { data: [null, { id: 'dated-1' }] }],
    '/short/models/alias': [200, { id: 'dated-1' }],
    '/odd/models': [200, 'welcome'],
    '/google/models': [400, { error: { details: [{ reason: 'API_KEY_INVALID' }] } }],
  }
  await expectReasons(
    ({ url }) => answers[url] ?? [404, {}],
    [
      ['/long', { model: 'a/last:nitro' }, undefined, 'ok Reachable'],
      ['/long', { model: 'a/gone' }, undefined, 'functional ModelNotListed'],
      ['/long', { model: 'a/last', keyPath: '/key' }, undefined, 'functional KeyRefused'],
      ['/short', { model: 'alias' }, undefined, 'ok Reachable'],
      ['/short', { model: 'any', isNamed: false }, undefined, 'ok ModelNotListed'],
      ['/odd', { model: 'm' }, undefined, 'ok Unverified'],
      ['/google', { model: 'm', dialect: 'gemini' }, undefined, 'functional KeyRefused'],
    ],
  )
})
