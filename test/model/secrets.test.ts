// A source of secrets that fails, or that a watcher read a while ago.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { openContext } from '../../controller/engine/context.ts'
import { resolveSpecs } from '../../controller/engine/resolve.ts'
import { SecretMemory } from '../../controller/secrets/memory.ts'
import { folderWith } from '../support/folder.ts'
import { kinds } from '../support/project.ts'
import { until } from '../support/until.ts'
import { settledHost } from './host.ts'

function source(text) {
  const file = join(folderWith({ '.env': text }), '.env')
  return { file, entry: { fromFile: file, key: 'K' }, write: (next) => writeFileSync(file, next) }
}

test('moving a value to another source restarts nothing', async () => {
  const inference = (apiKey) => ({ baseUrl: 'https://one.test/v1', model: 'm', apiKey })
  const using = (from) => ({ env: { HIDDEN: from }, inference: inference(from) })
  const host = await settledHost({ a: using({ fromEnv: 'KEY_A' }) })
  host.specs.a = using(source(`K=${host.env.KEY_A}`).entry)
  expect(kinds(await host.reconcile())).toEqual(['spec.accept', 'spec.commit'])
})

test('while a source fails, an edit waits, and the agent is still healed with the stored value', async () => {
  const { entry, write } = source('K=secret-one')
  const host = await settledHost({ a: { env: { HIDDEN: entry } } })
  write('OTHER=1')
  host.specs.a = { env: { HIDDEN: entry, TZ: 'CET' } }
  host.model.effects.length = 0
  const failed = { code: 'secret.failed', severity: 'error' }
  expect([await host.reconcile(), host.model.effects]).toMatchObject([{ steps: [], problems: [failed] }, []])

  host.agent('a').frozen = true
  const healed = await host.reconcile()
  expect([kinds(healed), healed.problems]).toMatchObject([['agent.stop', 'agent.start'], [failed]])
  expect(JSON.stringify(host.agent('a'))).toContain('secret-one')
  expect(JSON.stringify(host.agent('a'))).not.toContain('CET')

  write('K=secret-one')
  expect((await host.reconcile()).problems).toEqual([])
  expect(JSON.stringify(host.agent('a'))).toContain('CET')
})

test('a change that a kill cut short is finished, although its source now fails', async () => {
  const { entry, write } = source('K=secret-one')
  const host = await settledHost({ a: { env: { HIDDEN: entry } } })
  host.specs.a = { env: { HIDDEN: entry, TZ: 'CET' } }
  host.model.fate = (call, isEffect) => (isEffect && !call.startsWith('disk.') ? 'crash-after' : undefined)
  expect(await host.reconcile()).toBe('crashed')
  host.model.fate = () => undefined
  write('OTHER=1')
  expect((await host.reconcile()).problems).toMatchObject([{ code: 'secret.failed', severity: 'warning' }])
  expect(JSON.stringify(host.agent('a'))).toContain('CET')
})

test("a watcher's earlier answer of a command does not undo another run's rotation", async () => {
  const { file, write } = source('secret-one')
  const host = await settledHost({ a: { env: { HIDDEN: { fromFile: file } } } })
  const memory = new SecretMemory()
  host.specs.a = { env: { HIDDEN: { fromCommand: ['/bin/cat', file] } } }
  host.adjust = (loaded) => ({ ...loaded, folder: '/' })
  const watched = async () => {
    const resolved = await host.model.process((deps) =>
      openContext(deps, { writes: false }).andThen((context) => resolveSpecs(context, host.loaded(), {}, { memory })),
    )
    return resolved.value.resolvedSpecs[0].revision
  }
  await host.reconcile()
  const first = await watched()
  write('secret-two')
  expect(await watched()).toBe(first)
  await host.reconcile()
  expect(await watched()).not.toBe(first)

  write('secret-one')
  await until(async () => (memory.refresh(), (await watched()) === first))
})
