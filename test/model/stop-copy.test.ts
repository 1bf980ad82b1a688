// The copy of the workspace that a sandbox with `running: false` has in the state directory.
import { expect, test } from 'vitest'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import { conditionsOf } from '../../reconcilers/status/conditions.ts'
import { problemsOf } from '../../controller/operations/status.ts'
import { codes, kinds } from '../support/project.ts'
import { settledHost } from './host.ts'
import { LINE_0_1 } from './model.ts'

async function createStoppedHost() {
  const host = await settledHost({ a: {} })
  host.model.traits = LINE_0_1
  host.files('a').set('memory', 'kept')
  host.specs.a = { running: false }
  expect(kinds(await host.reconcile())).toEqual(['spec.accept', 'agent.stop', 'workspace.save', 'sandbox.stop'])
  expect(await host.reconcile()).toMatchObject({ steps: [], problems: [] })
  return host
}

/** OpenShell lists the sandbox as Stopped until its next sweep, and then as Error. */
function pruneContainer({ model }, phase = 'Error') {
  const sandbox = Object.assign(model.sandboxes.get('a'), { container: undefined, phase })
  sandbox.inside.files = new Map()
}

async function expectResumed(host) {
  host.specs.a = {}
  expect(codes(await host.reconcile())).toEqual([])
  const { model } = host
  expect([host.files('a').get('memory'), model.serves(8642), model.violations]).toEqual(['kept', true, []])
  expect([model.carried.has('a'), model.registry().a.carry]).toEqual([false, undefined])
}

const LOSSES = [
  ['its container is pruned', pruneContainer],
  ['a start has found its container pruned', (host) => pruneContainer(host, 'Starting')],
  ['it is deleted', ({ model }) => model.sandboxes.delete('a')],
]

test.each(LOSSES)('if %s, the sandbox starts again with all of its data, without approval', async (_, lose) => {
  const host = await createStoppedHost()
  lose(host)
  await expectResumed(host)
})

test.each(LOSSES)('if %s night after night, the sandbox is made again and stays stopped', async (_, lose) => {
  const host = await createStoppedHost()
  for (let night = 0; night < 5; night++) {
    host.model.now += 1000
    lose(host)
    const result = await host.reconcile()
    expect([codes(result), host.model.sandboxes.get('a').phase]).toEqual([[], 'Stopped'])
    expect(kinds(result)).not.toContain('agent.start')
  }
  await expectResumed(host)
})

test.each(['Stopped', 'Error'])('status has a problem while a sandbox without a container is %s', async (phase) => {
  const host = await createStoppedHost()
  pruneContainer(host, phase)
  const [{ view }] = (await host.plan()).planned
  const conditions = conditionsOf(lastAppliedTarget(view), view)
  expect(problemsOf({ running: false, conditions })).toMatchObject([{ code: 'sandbox.not-ready' }])
})

test('the copy is deleted before the agent starts again', async () => {
  const host = await createStoppedHost()
  host.specs.a = {}
  const order = kinds(await host.plan()).filter((kind) => /^(sandbox|workspace|agent)\./.test(kind))
  expect(order).toEqual(['sandbox.start', 'workspace.discard', 'agent.start'])
  await expectResumed(host)
})

test('the copy neither approves a replacement nor brings it forward', async () => {
  const host = await createStoppedHost()
  host.specs.a = { running: false, image: 'plain:2' }
  expect(codes(await host.reconcile())).toEqual(['replace.deferred'])
  host.specs.a = { image: 'plain:2' }
  expect(codes(await host.reconcile())).toEqual(['sandbox.needs-replace'])
})

test('a destroy takes the final snapshot of a pruned sandbox from the copy', async () => {
  const host = await createStoppedHost()
  pruneContainer(host)
  expect(codes(await host.destroy('a', true))).toEqual([])
  expect([host.model.snapshots.at(-1).files.get('memory'), host.model.carried.size]).toEqual(['kept', 0])
})

test('while the copy fails, the agent is stopped and its container keeps running', async () => {
  const host = await settledHost({ a: {} })
  host.specs.a = { running: false }
  host.doom('saveWorkspace')
  expect(codes(await host.reconcile())).toEqual(['model.fault'])
  expect([host.agent('a'), host.model.sandboxes.get('a').phase]).toEqual([undefined, 'Ready'])
  expect(kinds(await host.reconcile())).toEqual(['workspace.save', 'sandbox.stop'])
})
