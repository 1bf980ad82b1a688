// On OpenShell 0.1 a sandbox is two containers and several volumes, which share the label of its id.
import { expect, onTestFinished, test } from 'vitest'
import { createDependencies } from '../../controller/wiring.ts'
import { startStandIn } from '../stand-in/index.ts'
import { must } from '../support/must.ts'

async function createSandboxes(driver) {
  const os = await startStandIn({ version: '0.1.15', driver })
  onTestFinished(os.close)
  for (const name of ['a', 'b']) {
    await os.run('openshell', ['-g', 'lab', 'sandbox', 'create', '--name', name, '--from', 'plain:1'])
    const labels = { 'openshell.ai/sandbox-id': os.record(name).id }
    for (const role of ['workspace', 'channel'])
      os.state.write(`volumes/${name}-${role}`, { name: `${name}-${role}`, labels })
  }
  const runtime = createDependencies(os.env.STAND_IN, os.env).runtime({
    runtime: 'openshell',
    gateway: 'lab',
    workspace: 'default',
  })
  const file = `containers/${os.record('a').id}`
  return { os, engine: await must(runtime.engine()), container: os.state.read(file).id, file }
}

test.each(['docker', 'podman'])(
  "on %s, an orphan's supervisor and volumes go with it, and no other's",
  async (driver) => {
    const { os, engine, container } = await createSandboxes(driver)
    await must(engine.remove(container))
    const removed = os.calls().flatMap(([program, verb, , id]) => (program === 'docker' && verb === 'rm' ? id : []))
    expect(removed).toEqual([`b${container}`, container])
    expect(os.state.names('volumes')).toEqual(['b-channel', 'b-workspace'])
    expect(os.state.all('containers').map(({ name }) => name)).toEqual(['b'])
  },
)

test('a volume that cannot be removed is a failure', async () => {
  const { os, engine, container } = await createSandboxes('docker')
  os.inject({ on: 'volume rm', error: 'remove a-workspace: volume is in use' })
  expect((await engine.remove(container)).error.message).toContain('a-workspace')
})

test("an expired token is found in the supervisor's log", async () => {
  const { os, engine, container, file } = await createSandboxes('docker')
  expect(await must(engine.signals(container))).toEqual([])
  os.state.write(file, { ...os.state.read(file), supervisorLog: 'WARN session token has expired\n' })
  expect(await must(engine.signals(container))).toEqual(['token-expired'])
})
