// The lists that the watcher's passes share.
import { expect, test } from 'vitest'
import { KEYED, PLAIN } from '../plans/situation.ts'
import { settledHost } from './host.ts'
import { watchModel } from './watching.ts'

const RESYNC_MS = 600_000

/** Past its first passes. The next ones are spread over a resync. */
async function watching(size, spec = PLAIN) {
  const host = await settledHost(
    Object.fromEntries(Array.from({ length: size }, (_, at) => [`s${at}`, { ...spec, agent: 'echo' }])),
  )
  let draws = 0
  const it = await watchModel(host, { resyncMs: RESYNC_MS, random: () => (draws++ % size) / size })
  await it.watcher.reload()
  await it.pass(1000)
  return { ...it, host, model: host.model }
}

test.each([8, 24])('a resync of %i sandboxes enters each, and reads each list at most five times', async (size) => {
  const { model, pass } = await watching(size)
  const counts = {}
  model.fate = (call) => void (counts[call] = (counts[call] ?? 0) + 1)
  await pass(RESYNC_MS, 5000)
  expect(counts.inspect).toBeGreaterThanOrEqual(size)
  for (const list of ['list', 'providers', 'containers', 'forwardList']) expect(counts[list], list).toBeLessThan(6)
})

test('a change that only a list shows is mended within a resync and a quarter', async () => {
  const { model, pass, steps } = await watching(10, { ...PLAIN, running: false })
  for (const sandbox of model.sandboxes.values()) Object.assign(sandbox, { phase: 'Ready', container: 'running' })
  await pass(RESYNC_MS * 1.25, 5000)
  expect(steps.filter((step) => step.endsWith('sandbox.stop'))).toHaveLength(10)
})

test('no step rests on a list that is out of date', async () => {
  const { host, model, watcher, pass, steps, said } = await watching(2, { ...PLAIN, ...KEYED })
  const [first, second] = watcher.workers.values()
  const providers = new Map(model.providers)
  for (const name of providers.keys()) if (name.startsWith('sk-s1')) model.providers.delete(name)
  first.send('CHANGED')
  await pass(1000)
  providers.forEach((provider, name) => model.providers.set(name, provider))
  second.send('CHANGED')
  await pass(1000)
  expect([steps, said.flatMap(({ problems }) => problems), host.model.violations]).toEqual([[], [], []])
  expect(second.passes).toBe(2)
})
