// A gateway whose lists take three pages. test/bench/fleet.ts has the same with 500 sandboxes of our own.
import { expect, onTestFinished, test } from 'vitest'
import { createDependencies } from '../../controller/wiring.ts'
import { countingLists } from '../support/listing.ts'
import { must } from '../support/must.ts'
import { echo } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'

const NAMES = ['x', 'y']
const ONE_READING = { 'sandbox list': 3, 'provider list': 3, 'forward list': 1 }

async function crowded() {
  const { os, p } = await standInProject()
  os.addRemoteGateway('lab')
  for (let index = 0; index < 250; index++) {
    const theirs = { id: `${index}`, name: `a${index}` }
    os.state.write(`gateways/lab/default/sandboxes/a${index}`, { ...theirs, phase: 'Ready', labels: {}, attached: [] })
    os.state.write(`gateways/lab/default/providers/a${index}`, { ...theirs, credentials: {} })
  }
  return { os, p }
}

test('a run, status and the watcher each read a list once, and a step asks for its sandbox by name', async () => {
  const { os, p } = await crowded()
  p.declare(...NAMES.map((name) => echo(name, { image: 'plain:1' })))
  expect((await countingLists(os, p.apply)).lists['sandbox list']).toBe(3)

  expect(await countingLists(os, p.apply)).toMatchObject({ result: { steps: [] }, lists: ONE_READING })
  expect(await countingLists(os, () => p.json('status'))).toMatchObject({ result: { exitCode: 0 }, lists: ONE_READING })
  const watching = await countingLists(os, async () => {
    const watcher = await startWatcher(p, '--resync', '24h')
    onTestFinished(watcher.stop)
    await until(() => watcher.log().filter(({ msg }) => msg === 'matches its spec').length === NAMES.length)
    await watcher.stop()
  })
  expect(watching.lists).toEqual(ONE_READING)
})

test('by name, a missing sandbox is absent, and one that cannot be read is looked for in the list', async () => {
  const { os, p } = await crowded()
  const runtime = createDependencies(p.state, p.env).runtime({
    runtime: 'openshell',
    gateway: 'lab',
    workspace: 'default',
  })
  const listed = (await must(runtime.list())).find(({ name }) => name === 'a7')
  expect([await must(runtime.list('a7')), await must(runtime.list('x'))]).toEqual([[listed], []])
  os.inject({ on: 'sandbox get', error: 'provider profile not found' })
  expect(await must(runtime.list('a7'))).toContainEqual(listed)
})
